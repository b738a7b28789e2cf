// The operators of ai.onnx.ml that prepare features, or arrange results.

#include <algorithm>
#include <cmath>
#include <map>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/ml/scores.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

// The list of that name, or else of its twin with whole numbers. Empty if there is neither.
Tensor typed_list(const Call& call, const std::string& stem) {
  if (const auto* tensor = call.node.find<Tensor>(stem + "_tensor")) return *tensor;
  if (const auto* whole = call.node.find<Shape>(stem + "_int64s"))
    return Tensor::from_integers(DType::i64, {std::ssize(*whole)}, *whole);
  const std::vector<double> floats = numbers_attribute(call, stem + "_floats");
  return Tensor::from_doubles(DType::f32, {std::ssize(floats)}, floats);
}

// One number for all features, or one for each.
Value per_feature(const Value& numbers, const Value& x) {
  if (numbers.size() == 1) return reshape(numbers, {});
  broadcast_strides(numbers.shape(), x.shape());
  return numbers;
}

Value scaler(Call& call) {
  Context& context = call.context;
  const Value x = cast(context, call[0], DType::f32);
  const auto numbers = [&](const std::string& name, double usual) {
    std::vector<double> given = numbers_attribute(call, name);
    if (given.empty()) given = {usual};
    return per_feature(constant(x.dtype, {std::ssize(given)}, given), x);
  };
  return multiply(context, subtract(context, x, numbers("offset", 0)), numbers("scale", 1));
}

// The text's formulas forget the signs that its names imply.
Value normalizer(Call& call) {
  Context& context = call.context;
  const Value x = feature_rows(call);
  const std::string norm = call.string_attribute("norm", "MAX");
  Value divisor;
  if (norm == "L2") {
    divisor =
        apply_function(context, "Sqrt", reduce_sum(context, multiply(context, x, x), Shape{1}));
  } else if (norm == "L1") {
    divisor = reduce_sum(context, absolute(context, x), Shape{1});
  } else if (norm == "MAX") {
    const bool by_size = any_element(x.reference(), [](const Block& v) { return v < 0; }) &&
                         ask(call, "MAX divides by the largest", {"value", "magnitude"}) == 1;
    divisor = reduce_max(context, by_size ? absolute(context, x) : x, Shape{1});
  } else {
    refuse("norm is \"{}\", not MAX, L1 or L2", norm);
  }
  const Value is_zero = equal(context, divisor, constant(x.dtype, 0));
  return reshape(divide(context, x, where(context, is_zero, constant(x.dtype, 1), divisor)),
                 call[0].shape());
}

Value binarizer(Call& call) {
  Context& context = call.context;
  const Value x = is_float(call[0].dtype) ? call[0] : cast(context, call[0], DType::f64);
  const Value threshold = constant(x.dtype, call.float_attribute("threshold", 0));
  return cast(context, less(context, threshold, x), call[0].dtype);
}

Value imputer(Call& call) {
  const Value& x = call[0];
  const Value fill(convert(typed_list(call, "imputed_value"), x.dtype));
  const double replaced = call.float_attribute("replaced_value_float", 0);
  const Value wanted = is_float(x.dtype)
                           ? constant(x.dtype, replaced)
                           : integer_scalar(call.int_attribute("replaced_value_int64", 0));
  const Value is_missing = is_float(x.dtype) && std::isnan(replaced)
                               ? run_as(call, "IsNaN", {x})
                               : equal(call.context, x, wanted);
  return where(call.context, is_missing, per_feature(fill, x), x);
}

// The place of each element among `keys`, or kNowhere. NaN finds NaN.
Tensor places_among(const Tensor& keys, const Tensor& x) {
  const auto key_of = [](const Tensor& tensor, int64_t i) {
    if (!is_float(tensor.dtype())) return tensor.integer_at(i);
    const double value = tensor.double_at(i);
    return std::isnan(value) ? int64_t{-1} : std::bit_cast<int64_t>(value + 0.0);
  };
  std::map<int64_t, int64_t> places;
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (!places.emplace(key_of(keys, i), i).second) lack("keys that repeat");
  }
  return index_table(x.shape(), [&](int64_t i) {
    const auto found = places.find(key_of(x, i));
    return found == places.end() ? kNowhere : found->second;
  });
}

Value label_encoder(Call& call) {
  const Tensor keys = typed_list(call, "keys"), values = typed_list(call, "values");
  if (keys.size() != values.size())
    refuse("it has {} keys for {} values", keys.size(), values.size());
  Tensor otherwise =
      is_float(values.dtype())
          ? constant(DType::f32, call.float_attribute("default_float", -0.0F)).reference()
          : integer_scalar(call.int_attribute("default_int64", -1)).reference();
  if (const auto* given = call.node.find<Tensor>("default_tensor")) otherwise = *given;
  const Tensor places = places_among(keys, convert(call[0].reference(), keys.dtype()));
  return with_doubts(take(Value(values), places, Value(convert(otherwise, values.dtype()))),
                     selection_doubts(call[0]));
}

Value one_hot_encoder(Call& call) {
  const Value x = cast(call.context, call[0], DType::i64);
  const Tensor categories = typed_list(call, "cats");
  const Tensor places = places_among(categories, x.reference());
  const Tensor doubts = selection_doubts(x);
  if (!call.flag("zeros", true) && !doubts &&
      std::ranges::count(places.to_integers(), kNowhere) > 0)
    refuse("an element is in none of its categories");
  Shape shape = x.shape();
  shape.push_back(categories.size());
  const Tensor hot = index_table(shape, [&](int64_t i) {
    return places.data<int64_t>()[i / shape.back()] == i % shape.back();
  });
  return with_doubts(Value(convert(hot, DType::f32)), align_doubts(doubts, 0, 1));
}

Value feature_extractor(Call& call) {
  const Value x = call[0].rank() == 1 ? reshape(call[0], {1, call[0].size()}) : call[0];
  return run_as(call, "Gather", {x, reshape(call[1], {call[1].size()})}, {{"axis", int64_t{-1}}});
}

Value feature_vectorizer(Call& call) {
  const Shape widths = call.ints_attribute("inputdimensions");
  Values parts;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Value x = call[i].rank() == 1 ? reshape(call[i], {1, call[i].size()}) : call[i];
    if (x.rank() != 2 || i >= widths.size() || x.shape()[1] != widths[i])
      lack("inputs of other sizes than inputdimensions");
    parts.push_back(cast(call.context, x, DType::f32));
  }
  return concat(parts, 1);
}

template <typename Key>
Tensor order_of_keys(const std::vector<Key>& keys, int64_t columns) {
  if (std::ssize(keys) != columns) refuse("it has {} keys for {} columns", keys.size(), columns);
  std::map<Key, int64_t> sorted;
  for (const Key& key : keys) sorted.emplace(key, sorted.size());
  if (sorted.size() != keys.size()) lack("keys that repeat");
  auto next = sorted.begin();
  return index_table({columns}, [&](int64_t) { return next++->second; });
}

// The maps stand as the rows of a matrix, in the order of their keys.
Value zip_map(Call& call) {
  const Value x = feature_rows(call);
  if (x.shape()[0] == 0) return Value::sequence({});
  const auto* words = call.node.find<std::vector<std::string>>("classlabels_strings");
  return pick(x, 1,
              words != nullptr
                  ? order_of_keys(*words, x.shape()[1])
                  : order_of_keys(call.ints_attribute("classlabels_int64s"), x.shape()[1]));
}

}  // namespace

void add_feature_kernels(KernelTable& table) {
  table.add(in_ml("ArrayFeatureExtractor"), feature_extractor);
  table.add(in_ml("Binarizer"), binarizer);
  table.add(in_ml("FeatureVectorizer"), feature_vectorizer);
  table.add(in_ml("Imputer"), imputer);
  table.add(in_ml("LabelEncoder"), label_encoder);
  table.add(in_ml("Normalizer"), normalizer);
  table.add(in_ml("OneHotEncoder"), one_hot_encoder);
  table.add(in_ml("Scaler"), scaler);
  table.add(in_ml("ZipMap"), zip_map);
}

}  // namespace ulpine
