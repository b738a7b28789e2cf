// Operators that read or write the bits of their elements.

#include "ir/code_packing.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

using RowMap = std::function<void(std::span<const int64_t> from, std::span<int64_t> to)>;

// Each row along the node's axis gives one of `length` entries, which start as zeros.
Value map_rows(const Call& call, DType dtype, const std::function<int64_t(int64_t)>& length_for,
               const RowMap& map) {
  const Value& x = call[0];
  const int64_t axis = resolve_axis(call.int_attribute("axis", -1), x.rank());
  const int64_t given = x.shape()[axis], length = length_for(given);
  const int64_t inner = extent(x.shape(), axis + 1, x.rank());
  const Tensor result(DType::i64, replace_axis(x.shape(), axis, {length}));
  const std::vector<int64_t> all = x.reference().to_integers();
  std::vector<int64_t> from(given), to;
  for (int64_t row = 0; row * length < result.size(); ++row) {
    const int64_t outer = row / inner, within = row % inner;
    for (int64_t i = 0; i < given; ++i) from[i] = all[(outer * given + i) * inner + within];
    to.assign(length, 0);
    map(from, to);
    for (int64_t i = 0; i < length; ++i)
      result.data<int64_t>()[(outer * length + i) * inner + within] = to[i];
  }
  return with_doubts(Value(convert(result, dtype)), merge_doubts(selection_doubts(x), axis));
}

Value pack(Call& call) {
  const DType word = call.dtype_attribute("output_type", DType::u8);
  const CodePacking how(call.node, word);
  bool valid = true;
  const auto map = [&](std::span<const int64_t> codes, std::span<int64_t> words) {
    for (int64_t first = 0, bit = 0; first < std::ssize(codes); first += how.group) {
      uint64_t number = 0;
      for (int64_t i = std::min(first + how.group, std::ssize(codes)); i-- > first;) {
        valid &= codes[i] < how.radix;
        number = number * how.radix + codes[i];
      }
      for (int64_t i = 0; i < how.group_bits; ++i, ++bit)
        words[bit / how.word_bits] |= static_cast<int64_t>(number >> i & 1) << bit % how.word_bits;
    }
  };
  const Value y = map_rows(call, word, [&](int64_t codes) { return how.words(codes); }, map);
  return valid ? y : with_doubt(y, kUnspecified);
}

Value unpack(Call& call) {
  const CodePacking how(call.node, call[0].dtype);
  const int64_t count = call.integer(1);
  const auto length_for = [&](int64_t words) {
    if (words != how.words(count))
      refuse("{} codes take {} words, not {}", count, how.words(count), words);
    return count;
  };
  bool valid = true;
  const auto map = [&](std::span<const int64_t> words, std::span<int64_t> codes) {
    for (int64_t first = 0, bit = 0; first < count; first += how.group) {
      int64_t number = 0;
      for (int64_t i = 0; i < how.group_bits; ++i, ++bit)
        number |= (words[bit / how.word_bits] >> bit % how.word_bits & 1) << i;
      for (int64_t i = first; i < first + how.group; ++i, number /= how.radix) {
        if (i < count) codes[i] = number % how.radix;
      }
      valid &= number == 0;
    }
  };
  const Value y = map_rows(call, DType::u8, length_for, map);
  return valid ? y : with_doubt(y, kUnspecified);
}

// The low bits of a float that was rounded are anyone's.
Value bit_cast(Call& call) {
  const DType to = call.dtype_attribute("to", DType::undefined);
  const Value& x = call[0];
  if (to == DType::undefined || size_of(to) != size_of(x.dtype))
    refuse("it needs a type as wide as {}", name_of(x.dtype));
  return with_doubts(Value(convert(x.reference(), x.dtype).reinterpreted(to)), selection_doubts(x));
}

}  // namespace

void add_packing_kernels(KernelTable& table) {
  table.add("Pack", pack);
  table.add("Unpack", unpack);
  table.add("BitCast", bit_cast);
}

}  // namespace ulpine
