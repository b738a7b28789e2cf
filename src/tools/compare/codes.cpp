#include "tools/compare/codes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ir/operator_table.h"
#include "reference/parallel.h"
#include "tensor/float_format.h"

namespace ulpine::diff {
namespace {

// Among so few codes, equal ones probably stand for equal numbers, which share their error.
constexpr int64_t kFewCodes = 4;
constexpr int64_t kCodesOfATask = 1 << 16;
constexpr double kStepsOfEightBits = 255;

bool is_code_type(DType dtype) {
  if (dtype == DType::undefined || dtype == DType::boolean) return false;
  return info(dtype).bits <= (is_float(dtype) ? 8 : 16);
}

bool is_real_type(DType dtype) {
  return dtype != DType::undefined && is_float(dtype) && info(dtype).bits > 8;
}

bool dequantises(const Node& node) { return node.op == "DequantizeLinear"; }

using Histogram = std::array<int64_t, 256>;

Histogram count_bytes(const Tensor& tensor) {
  Histogram counts{};
  for (const uint8_t byte : std::span(tensor.data<uint8_t>(), tensor.byte_size())) ++counts[byte];
  return counts;
}

bool has_few_codes(const Tensor& tensor) {
  std::array<bool, 256> seen{};
  int64_t kinds = 0;
  for (const uint8_t byte : std::span(tensor.data<uint8_t>(), tensor.byte_size())) {
    if (!std::exchange(seen[byte], true) && ++kinds > kFewCodes) return false;
  }
  return true;
}

uint64_t fingerprint(const Tensor& codes) {
  auto hash = static_cast<uint64_t>(codes.dtype());
  for (const int64_t count : count_bytes(codes)) hash = mix(hash, count);
  return hash;
}

std::optional<Grid> grid_from(const Tensor& scale, const Tensor& zero, DType codes) {
  if (scale.size() != 1 || zero.size() > 1 || !is_code_type(codes)) return {};
  Grid grid{.scale = scale.double_at(0), .zero = zero.size() == 1 ? zero.double_at(0) : 0};
  if (!(grid.scale > 0) || std::isinf(grid.scale)) return {};
  const bool floats = is_float(codes);
  const double highest =
      floats ? float_format(codes).largest : static_cast<double>(highest_integer(codes));
  const double lowest = floats ? -highest : static_cast<double>(lowest_integer(codes));
  grid.low = (lowest - grid.zero) * grid.scale;
  grid.high = (highest - grid.zero) * grid.scale;
  return grid;
}

Tensor operand_of(const Node& node, size_t place, const Lookup& values) {
  const bool has = place < node.inputs.size() && !node.inputs[place].empty();
  return has ? values(node.inputs[place]).tensor : Tensor();
}

// The result's is the last scale, except where any number of operands follow it.
size_t result_scale(const Node& node, const Lookup& values) {
  if (node.op == "QLinearConcat") return 0;
  size_t place = node.inputs.size() - 1;
  while (place > 0 && !is_real_type(operand_of(node, place, values).dtype())) --place;
  return place;
}

bool gives_scaled_codes(const Node& node) {
  return !node.inputs.empty() && node.outputs.size() == 1 &&
         (facts_of(node).has(kScaled) || is_kind(node, OpKind::integer_product));
}

// Operators take codes first, or as (codes, scale, zero point).
bool reads_as_codes(const Node& node, const std::vector<Data>& operands, size_t place) {
  const auto type_at = [&](size_t i) {
    return i < operands.size() ? operands[i].tensor.dtype() : DType::undefined;
  };
  const OpFacts& facts = facts_of(node);
  const bool on_integers = facts.kind == OpKind::integer_product;
  const DType dtype = type_at(place);
  if (is_op(node, "Cast")) {
    const auto* to = node.find<int64_t>("to");
    return is_code_type(dtype) && to != nullptr &&
           is_real_type(dtype_from_onnx(*to).value_or(DType::undefined));
  }
  if (!on_integers && !facts.has(kScaled) && node.domain != kMicrosoftDomain) return false;
  if (is_real_type(dtype)) return on_integers && place == 0;  // it quantises that by itself
  if (dtype == DType::i32) return on_integers || (dequantises(node) && place == 0);
  if (!is_code_type(dtype)) return false;
  if (place == 0 || (place == 1 && !facts.has(kScaled))) return true;
  return !is_real_type(type_at(place - 1)) && is_real_type(type_at(place + 1));
}

double sign_from(uint64_t bits) { return (bits & 1) != 0 ? 1 : -1; }

Tensor dithered_reals(const Tensor& operand, Random& random) {
  std::vector<double> values = operand.to_doubles();
  const auto [low, high] = std::ranges::minmax(values);
  const double step = (std::max(high, 0.0) - std::min(low, 0.0)) / kStepsOfEightBits;
  for (double& value : values) value += sign_from(random.bits()) * step;
  return Tensor::from_doubles(operand.dtype(), operand.shape(), values);
}

Tensor dithered_wide_codes(const Tensor& operand, Random& random) {
  std::vector<int64_t> codes = operand.to_integers();
  for (int64_t& code : codes) {
    const auto step = static_cast<int64_t>(sign_from(random.bits()));
    code += wrap_integer(code + step, operand.dtype()) == code + step ? step : -step;
  }
  return Tensor::from_integers(operand.dtype(), operand.shape(), codes);
}

// The byte of the code that is one step away, or one step the other way at an end of the range.
uint8_t neighbour(uint8_t byte, int step, DType dtype, int packed_bits) {
  if (is_float(dtype)) {
    const double value = decode_float(byte, dtype);
    const double next = decode_float(static_cast<uint8_t>(byte + step), dtype);
    const bool fits = byte + step >= 0 && byte + step < 1 << info(dtype).bits &&
                      std::isfinite(next) && std::signbit(next) == std::signbit(value);
    return fits ? byte + step : byte - step;
  }
  const int mask = (1 << packed_bits) - 1;
  const int lowest = info(dtype).is_signed ? (mask + 1) / 2 : 0;
  int result = 0;
  for (int shift = 0; shift < info(dtype).bits; shift += packed_bits) {
    const int rank = (byte >> shift & mask) ^ lowest;
    const int moved = rank + step < 0 || rank + step > mask ? rank - step : rank + step;
    result |= (moved ^ lowest) << shift;
  }
  return result;
}

Tensor dithered_bytes(const Node& node, const Tensor& operand, Random& random) {
  const DType dtype = operand.dtype();
  const int64_t* stated = node.find<int64_t>("bits");
  const bool packed = stated != nullptr && dtype == DType::u8 && (*stated == 2 || *stated == 4);
  const int bits = packed ? static_cast<int>(*stated) : info(dtype).bits;
  std::array<uint8_t, 256> up;
  std::array<uint8_t, 256> down;
  for (int byte = 0; byte < 256; ++byte) {
    up[byte] = neighbour(byte, 1, dtype, bits);
    down[byte] = neighbour(byte, -1, dtype, bits);
  }
  const bool shares_errors = bits > 2 && has_few_codes(operand);
  // For each code in a byte, one random bit is spread over its field.
  const int field = (1 << bits) - 1;
  const int lowest_bits = packed ? 255 / field : 1;
  const uint64_t stream = random.bits();
  Tensor result(dtype, operand.shape());
  const uint8_t* from = operand.data<uint8_t>();
  uint8_t* to = result.data<uint8_t>();
  const auto move = [=, &up, &down](int64_t i, uint64_t random_bits) {
    const uint8_t code = from[i];
    const uint64_t upward = (random_bits & lowest_bits) * field;
    to[i] = (up[code] & upward) | (down[code] & ~upward);
  };
  parallel_for(operand.size(), kCodesOfATask, [=](int64_t first, int64_t last) {
    const auto move_one = move;  // a local copy, which the stores cannot alias
    for (int64_t group = first; group < last; group += 8) {
      const uint64_t bytes = mix(stream, group);  // a random one for each of eight elements
      for (int64_t i = group; i < std::min(group + 8, last); ++i)
        move_one(i, shares_errors ? mix(stream, from[i]) : bytes >> 8 * (i - group));
    }
  });
  return result;
}

}  // namespace

std::optional<Grid> grid_of(const Side& side, const std::string& name, const Lookup& values) {
  const Node* node = side.maker(name);
  if (node == nullptr || !side.varies(name) || node->inputs.empty()) return {};
  const auto operand = [&](size_t place) { return operand_of(*node, place, values); };
  if (dequantises(*node)) return grid_from(operand(1), operand(2), operand(0).dtype());
  const DType dtype = values(name).tensor.dtype();
  if (!is_code_type(dtype)) return {};
  if (!gives_scaled_codes(*node)) {
    const bool keeps_codes = is_kind(*node, OpKind::move) || is_kind(*node, OpKind::pool);
    if (!keeps_codes || operand(0).dtype() != dtype) return {};
    return grid_of(side, node->inputs.front(), values);
  }
  const size_t scale = result_scale(*node, values);
  std::optional<Grid> grid = grid_from(operand(scale), operand(scale + 1), dtype);
  if (!grid || is_float(dtype)) return {};
  grid->holds_codes = true;
  return grid;
}

bool may_have_clipped(const Side& side, const Node& node, const Lookup& values) {
  if (!gives_scaled_codes(node)) return false;
  const Tensor codes = values(node.outputs.front()).tensor;
  if (!is_code_type(codes.dtype()) || codes.size() == 0) return false;
  const auto [low, high] = std::ranges::minmax(codes.to_doubles());
  if (is_float(codes.dtype())) return std::max(-low, high) >= float_format(codes.dtype()).largest;
  // A range that begins at zero is how quantisers write a Relu.
  const std::optional<Grid> grid = grid_of(side, node.outputs.front(), values);
  return high == static_cast<double>(highest_integer(codes.dtype())) ||
         (low == static_cast<double>(lowest_integer(codes.dtype())) && !(grid && grid->low == 0));
}

void KnownCodes::add(const Data& value) {
  const DType dtype = value.tensor.dtype();
  if (is_code_type(dtype) || dtype == DType::i32) fingerprints_.insert(fingerprint(value.tensor));
}

bool KnownCodes::has(const Tensor& codes) const {
  return !fingerprints_.empty() && fingerprints_.contains(fingerprint(codes));
}

std::vector<size_t> newly_quantised(const Node& node, const std::vector<Data>& operands,
                                    const KnownCodes& shared) {
  std::vector<size_t> places;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& operand = operands[i].tensor;
    if (operand.size() > 0 && reads_as_codes(node, operands, i) && !shared.has(operand))
      places.push_back(i);
  }
  return places;
}

Tensor dithered(const Node& node, const Tensor& operand, Random& random) {
  if (is_real_type(operand.dtype())) return dithered_reals(operand, random);
  return size_of(operand.dtype()) == 1 ? dithered_bytes(node, operand, random)
                                       : dithered_wide_codes(operand, random);
}

}  // namespace ulpine::diff
