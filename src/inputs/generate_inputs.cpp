#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "frontends/onnx/schemas/shapes.h"
#include "inputs/dimensions.h"
#include "inputs/input_uses.h"
#include "inputs/inputs.h"
#include "inputs/shape_operands.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "tensor/float_format.h"

namespace ulpine {
namespace {

using Types = std::map<std::string, Type, std::less<>>;

constexpr int kSequenceItems = 3;
constexpr double kLargestPlainInteger = 100;
constexpr double kLargestScaleExponent = 4;
// How far a float stays from the edge of its domain, where the result would be all rounding.
constexpr double kMargin = 0.25;

// In blocks, so that a large input is never held in a wider type too.
template <typename Draw>
Tensor filled(DType dtype, const Shape& shape, Draw draw) {
  constexpr int64_t kBlock = 2048;
  Tensor tensor(dtype, shape);
  std::vector<double> values;
  for (int64_t first = 0; first < tensor.size(); first += kBlock) {
    values.resize(std::min(kBlock, tensor.size() - first));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = draw(first + i);
    const Tensor block = Tensor::from_doubles(dtype, {std::ssize(values)}, values);
    std::memcpy(tensor.bytes() + first * size_of(dtype), block.bytes(), block.byte_size());
  }
  return tensor;
}

// Rows are padded on the right: on the left, a causal model's first tokens would see nothing.
// The first has some padding, or a single sample would not test the mask.
Tensor draw_mask(DType dtype, const Shape& shape, Random& random, int64_t sample) {
  const int64_t row = shape.empty() ? 1 : shape.back();
  int64_t length = 0;
  return filled(dtype, shape, [&](int64_t i) {
    const bool must_pad = i == 0 && sample == 0 && row > 1;
    if (i % row == 0) length = random.between((row + 1) / 2, must_pad ? row - 1 : row);
    return i % row < length ? 1 : 0;
  });
}

double draw_float(const Use& use, double scale, Random& random) {
  if (std::isfinite(use.low) && std::isfinite(use.high)) {
    return use.low + (use.high - use.low) * (0.02 + 0.96 * random.uniform());
  }
  const double normal = random.normal();
  const double away = (std::abs(normal) + kMargin) * scale;
  if (std::isfinite(use.low)) return std::max(use.low, 0.0) + away;
  if (std::isfinite(use.high)) return std::min(use.high, 0.0) - away;
  return use.nonzero ? std::copysign(away, normal) : normal * scale;
}

Tensor draw_floats(DType dtype, const Shape& shape, Use use, Random& random, int64_t sample) {
  const double scale =
      sample == 0 ? 1 : std::exp2(kLargestScaleExponent * (2 * random.uniform() - 1));
  if (!info(dtype).is_signed) use.low = std::max(use.low, 0.0);
  const FloatFormat& format = float_format(dtype);
  const double least = use.nonzero || (use.low >= 0 && use.high > 0) ? format.smallest_normal : 0;
  return filled(dtype, shape, [&](int64_t) {
    const double value = draw_float(use, scale, random);
    return std::copysign(std::clamp(std::abs(value), least, format.largest), value);
  });
}

std::pair<int64_t, int64_t> integer_range(DType dtype, const Use& use) {
  constexpr double kExactIntegers = 0x1p53;
  constexpr double kSlack = 1e-9;
  // Without the lowest value, which has no negative and overflows when divided by -1.
  const double highest = std::min(static_cast<double>(highest_integer(dtype)), kExactIntegers);
  const double lowest = info(dtype).is_signed ? -highest : 0;
  const double span = size_of(dtype) == 1 ? highest : kLargestPlainInteger;
  const double low = std::isfinite(use.low) ? use.low : std::min(use.high, 0.0) - span;
  const double high = std::isfinite(use.high) ? use.high : std::max(use.low, 0.0) + span;
  const double first = std::clamp(std::ceil(low - kSlack), lowest, highest);
  return {first, std::clamp(std::floor(high + kSlack), first, highest)};
}

// Those that must differ count up from `first`, if that is given.
Tensor draw_integers(DType dtype, const Shape& shape, const Use& use, std::optional<int64_t> first,
                     Random& random) {
  const auto [low, high] = integer_range(dtype, use);
  const int64_t rank = std::ssize(shape);
  if (use.distinct_along && *use.distinct_along >= -rank && *use.distinct_along < rank) {
    const int64_t axis = (*use.distinct_along + rank) % rank;
    const int64_t stride = element_count(std::span(shape).subspan(axis + 1));
    const int64_t start = first ? *first : random.between(0, high - low);
    return filled(dtype, shape, [&](int64_t i) {
      return low + (start + i / stride % shape[axis]) % (high - low + 1);
    });
  }
  return filled(dtype, shape, [&](int64_t) {
    const int64_t value = random.between(low, high);
    return value == 0 && use.nonzero ? 1 : value;
  });
}

// Elements that the use forbids keep their usual values.
Tensor moved_to_centre(const Tensor& usual, const Use& use, const Draw& how, Random& random) {
  constexpr double kRowNoise = 1.0 / 16;
  const DType dtype = usual.dtype();
  const bool whole = !is_float(dtype);
  const double largest =
      whole ? static_cast<double>(highest_integer(dtype)) : float_format(dtype).largest;
  const double low = std::max(use.low, info(dtype).is_signed ? -largest : 0);
  const double high = std::min(use.high, largest);
  std::vector<double> row(how.alike_rows && usual.rank() > 0 ? usual.shape().back() : 0);
  for (double& value : row) value = random.normal();
  return filled(dtype, usual.shape(), [&](int64_t i) {
    const double normal =
        row.empty() ? random.normal() : row[i % std::ssize(row)] + kRowNoise * random.normal();
    const double wanted = *how.centre + how.spread * normal;
    const double value = whole ? std::round(wanted) : wanted;
    const bool allowed = value >= low && value <= high && (value != 0 || !use.nonzero);
    return allowed ? value : usual.double_at(i);
  });
}

bool is_called_mask(const std::string& name) {
  return mentions(name, {"mask"}) && !mentions(name, {"masked"});
}

// What positions and lengths among the inputs must agree with.
struct SharedLengths {
  int64_t cached = 0;    // of a decoder's cache, after which its new positions come
  int64_t sequence = 0;  // of the first input with a dynamic axis besides its batch
};

// Names fill in what an unknown operator, or arithmetic, hides from find_use().
Tensor draw(const std::string& name, const Type& type, Use use, Random& random, int64_t sample,
            const SharedLengths& lengths) {
  const Shape shape = *static_shape(type);
  const bool unbounded = std::isinf(use.high);
  if (!use.nonzero && (is_called_mask(name) || (use.mask && unbounded))) {
    return draw_mask(type.dtype, shape, random, sample);
  }
  if (is_float(type.dtype)) return draw_floats(type.dtype, shape, use, random, sample);
  if (use.condition && unbounded && std::isinf(use.low)) {
    use.low = 0;
    use.high = 1;
  }
  const bool positions = mentions(name, {"position"});
  if (positions) use.distinct_along = -1;
  if (positions || mentions(name, {"ids", "index", "indices", "token", "label"})) {
    if (use.high >= 0) use.low = std::max(use.low, 0.0);
    if (unbounded && mentions(name, {"type", "segment"})) use.high = std::max(use.low, 1.0);
  }
  if (unbounded && lengths.sequence > 0 && shape.size() <= 1 &&
      mentions(name, {"length", "lens"}) && !mentions(name, {"past", "total"})) {
    use.high = lengths.sequence;
    use.low = sample == 0 ? use.high : std::ceil(use.high / 2);
  }
  // The generated past is not empty, so a merged decoder must take the branch that reads it.
  if (mentions(name, {"use_cache"})) use.low = use.high = 1;
  return draw_integers(type.dtype, shape, use,
                       positions ? std::optional(lengths.cached) : std::nullopt, random);
}

SharedLengths lengths_of(std::span<const ValueInfo> inputs, std::span<const Known> known) {
  SharedLengths lengths;
  for (size_t i = inputs.size(); i-- > 0;) {
    const auto& dims = inputs[i].type.shape;
    const std::optional<Shape> shape = static_shape(known[i].type);
    for (size_t axis = 1; dims && shape && axis < std::min(dims->size(), shape->size()); ++axis) {
      const auto& [size, name] = (*dims)[axis];
      if (!name.starts_with("past")) {
        if (size < 0) lengths.sequence = (*shape)[axis];
      } else if (!mentions(name, {"+", "encoder"})) {
        lengths.cached = (*shape)[axis];
      }
    }
  }
  return lengths;
}

[[noreturn]] void refuse_to_guess(const Graph& graph, const std::string& name, const Node& reader) {
  const Type& type = std::ranges::find(graph.inputs, name, &ValueInfo::name)->type;
  const Shape shape = static_shape(type).value_or(Shape{2});
  throw InputError(
      fmt::format("cannot make up input \"{}\": it decides the shape that {} gives", name,
                  describe(reader)),
      fmt::format("give it, as in --input {}=FILE.npy or a literal like {}={}{}{}=1", name, name,
                  fmt::join(shape, "x"), shape.empty() ? "" : "x", info(type.dtype).short_name));
}

bool gives_declared_outputs(const Model& model, std::span<const Known> inputs) {
  const Trial trial = try_inputs(model, inputs);
  return trial.failed == nullptr &&
         std::ranges::all_of(model.graph.outputs, [&](const ValueInfo& output) {
           const auto found = trial.types.find(output.name);
           const auto shape =
               found == trial.types.end() ? std::nullopt : static_shape(found->second);
           return !shape || fits(*shape, output.type);
         });
}

// Gives values to the inputs that are shapes, axes or the like, and says if there were any.
bool pick_shape_operands(const Model& model, const GraphIndex& index, std::vector<Known>& known,
                         const Types& types) {
  std::optional<std::pair<std::string, const Node*>> last;
  for (size_t i = 0; i < known.size(); ++i) {
    const auto& [name, declared] = model.graph.inputs[i];
    if (known[i].value || declared.sequence || declared.optional) continue;
    const Use use = find_use(name, model, index, types);
    if (use.structural.empty()) continue;
    const GraphIndex::Reader& reader = use.structural.front();
    if (reader.node->inputs[reader.operand] == name) {
      known[i].value =
          pick_shape_operand(reader, declared.dtype, *static_shape(known[i].type), types);
    }
    // A length that is computed from a mask suits any mask.
    if (!known[i].value && is_called_mask(name)) continue;
    if (!known[i].value) refuse_to_guess(model.graph, name, *reader.node);
    last = {name, reader.node};
  }
  if (last && !gives_declared_outputs(model, known))
    refuse_to_guess(model.graph, last->first, *last->second);
  return last.has_value();
}

}  // namespace

std::vector<Data> generate_inputs(const Model& model, const GivenInputs& given, uint64_t seed,
                                  int64_t sample) {
  const std::vector<ValueInfo>& inputs = model.graph.inputs;
  std::vector<Data> values;
  if (missing_inputs(model, given).empty()) {
    for (const ValueInfo& input : inputs) values.push_back(given.values.at(input.name));
    return values;
  }
  const GraphIndex index(model.graph);
  auto [known, types, guessed] = choose_shapes(model, index, given);
  if (pick_shape_operands(model, index, known, types)) types = try_inputs(model, known).types;
  const SharedLengths lengths = lengths_of(inputs, known);

  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = inputs[i].name;
    if (given.values.contains(name) || known[i].value) {
      values.push_back(known[i].value ? known[i].value : given.values.at(name));
      continue;
    }
    const Use use = find_use(name, model, index, types);
    const auto chosen = given.draws.find(name);
    const Draw how = chosen == given.draws.end() ? Draw{sample} : chosen->second;
    Random random(mix(mix(seed, how.sample), i));
    if (inputs[i].type.optional && how.items == 0) {
      values.emplace_back();
      continue;
    }
    std::vector<Tensor> items(known[i].type.sequence ? how.items.value_or(kSequenceItems) : 1);
    for (Tensor& item : items) {
      item = draw(name, known[i].type, use, random, how.sample, lengths);
      if (how.centre && !use.distinct_along) item = moved_to_centre(item, use, how, random);
    }
    values.push_back(known[i].type.sequence ? Data(std::move(items)) : Data(items.front()));
  }
  return values;
}

}  // namespace ulpine
