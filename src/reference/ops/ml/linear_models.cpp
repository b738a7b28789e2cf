// Linear models, and support vector machines.

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/ml/scores.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

Value rows_attribute(const Call& call, const std::string& name, int64_t width) {
  const std::vector<double> numbers = numbers_attribute(call, name);
  if (width == 0 || numbers.empty() || std::ssize(numbers) % width != 0)
    refuse("the {} numbers of {} do not make rows of {}", numbers.size(), name, width);
  return constant(DType::f32, {std::ssize(numbers) / width, width}, numbers);
}

Value plus_numbers(Call& call, const Value& scores, const std::string& name) {
  const std::vector<double> numbers = numbers_attribute(call, name);
  if (numbers.empty()) return scores;
  if (std::ssize(numbers) != scores.shape()[1])
    refuse("{} has {} entries, not {}", name, numbers.size(), scores.shape()[1]);
  return add(call.context, scores, constant(DType::f32, {std::ssize(numbers)}, numbers));
}

Value linear_scores(Call& call, const std::string& offsets) {
  const Value x = feature_rows(call);
  const Value weights = rows_attribute(call, "coefficients", x.shape()[1]);
  return plus_numbers(call, matmul_transposed(call.context, x, weights), offsets);
}

Value linear_regressor(Call& call) {
  const Value scores = linear_scores(call, "intercepts");
  if (scores.shape()[1] != call.int_attribute("targets", 1))
    refuse("its coefficients do not fit {} features", call[0].shape().back());
  return transform_scores(call, scores);
}

Values linear_classifier(Call& call) {
  const auto& labels = call.required<Shape>("classlabels_ints");
  const Value given = linear_scores(call, "intercepts");
  const bool has_one_score = given.shape()[1] == 1 && labels.size() == 2;
  const Value margins = has_one_score ? both_classes(call.context, given, false) : given;
  const bool is_chance = has_one_score &&
                         call.string_attribute("post_transform", "NONE") == "NONE" &&
                         ask(call, "one score for two classes is", {"a margin", "a chance"}) == 1;
  return {best_labels(call, margins, labels),
          transform_scores(call, is_chance ? both_classes(call.context, given, true) : margins)};
}

// [samples, supports]
Value similarities(Call& call) {
  Context& context = call.context;
  const Value x = feature_rows(call);
  const Value supports = rows_attribute(call, "support_vectors", x.shape()[1]);
  const std::string kind = call.string_attribute("kernel_type", "LINEAR");
  std::vector<double> parameters = numbers_attribute(call, "kernel_params");
  parameters.resize(3);
  if (kind == "RBF") {
    const Value apart = subtract(context, reshape(x, {x.shape()[0], 1, x.shape()[1]}), supports);
    const Value squares = reduce_sum(context, multiply(context, apart, apart), Shape{2});
    const Value distances = reshape(squares, {x.shape()[0], supports.shape()[0]});
    return apply_function(context, "Exp", scale(context, distances, -parameters[0]));
  }
  Value products = matmul_transposed(context, x, supports);
  if (kind == "LINEAR") return products;
  const Value inner =
      add(context, scale(context, products, parameters[0]), constant(DType::f32, parameters[1]));
  if (kind == "POLY") return power(context, inner, constant(DType::f32, parameters[2]));
  if (kind != "SIGMOID") refuse("\"{}\" is no kernel_type", kind);
  return apply_function(context, "Tanh", inner);
}

Value support_vector_regressor(Call& call) {
  Context& context = call.context;
  Value scores;
  if (call.int_attribute("n_supports", 0) > 0) {
    const Value near = similarities(call);
    const Value weights = rows_attribute(call, "coefficients", near.shape()[1]);
    scores = plus_numbers(call, matmul_transposed(context, near, weights), "rho");
  } else {
    scores = linear_scores(call, "rho");
  }
  if (call.flag("one_class")) {
    const Value inside = run_as(call, "Greater", {scores, constant(DType::f32, 0)});
    scores = run_as(call, "Where", {inside, constant(DType::f32, 1), constant(DType::f32, -1)});
  }
  return transform_scores(call, scores);
}

// Each pair of classes has a classifier, which weighs the support vectors of those two.
struct Duels {
  std::vector<double> weights;  // [pairs, supports]
  std::vector<double> gains;    // [pairs, classes]: what a positive score does to the votes
  std::vector<double> votes;    // [classes], where no score is positive
};

Duels duels_of(const Call& call, const Shape& counts, int64_t supports) {
  const int64_t classes = std::ssize(counts);
  const std::vector<double> coefficients = numbers_attribute(call, "coefficients");
  Shape starts{0};
  for (const int64_t count : counts) {
    if (count < 0 || count > supports) refuse("a class has {} support vectors", count);
    starts.push_back(starts.back() + count);
  }
  if (starts.back() != supports || std::ssize(coefficients) != (classes - 1) * supports ||
      std::ssize(numbers_attribute(call, "rho")) != classes * (classes - 1) / 2) {
    refuse("its attributes do not fit {} classes with {} support vectors", classes, supports);
  }
  Duels duels{.votes = std::vector<double>(classes)};
  for (int64_t first = 0; first < classes; ++first) {
    for (int64_t second = first + 1; second < classes; ++second) {
      const auto weights = duels.weights.insert(duels.weights.end(), supports, 0);
      for (const auto& [own, row] : {std::pair(first, second - 1), std::pair(second, first)}) {
        std::copy_n(coefficients.begin() + row * supports + starts[own], counts[own],
                    weights + starts[own]);
      }
      const auto gains = duels.gains.insert(duels.gains.end(), classes, 0);
      gains[first] = 1;
      gains[second] = -1;
      ++duels.votes[second];
    }
  }
  return duels;
}

Values support_vector_classifier(Call& call) {
  Context& context = call.context;
  const auto& labels = call.required<Shape>("classlabels_ints");
  const Shape counts = call.ints_attribute("vectors_per_class");
  const int64_t classes = std::ssize(counts);
  // Implementations couple the chances of the pairs by an iteration that stops early.
  if (!numbers_attribute(call, "prob_a").empty()) lack("probabilities");
  if (classes < 2) lack("no support vectors");
  if (classes == 2 && call.string_attribute("post_transform", "NONE") != "NONE")
    lack("a post_transform of two classes");
  const Value near = similarities(call);
  const int64_t pairs = classes * (classes - 1) / 2;
  const Duels duels = duels_of(call, counts, near.shape()[1]);
  const Value weights = constant(DType::f32, {pairs, near.shape()[1]}, duels.weights);
  const Value scores = plus_numbers(call, matmul_transposed(context, near, weights), "rho");
  const Value wins =
      cast(context, run_as(call, "Greater", {scores, constant(DType::f32, 0)}), DType::f32);
  const Value votes =
      add(context, matmul(context, wins, constant(DType::f32, {pairs, classes}, duels.gains)),
          constant(DType::f32, {classes}, duels.votes));
  return {best_labels(call, votes, labels),
          classes == 2 ? both_classes(context, scores, false) : transform_scores(call, scores)};
}

}  // namespace

void add_linear_model_kernels(KernelTable& table) {
  table.add(in_ml("LinearRegressor"), linear_regressor);
  table.add_multi(in_ml("LinearClassifier"), linear_classifier);
  table.add_multi(in_ml("SVMClassifier"), support_vector_classifier);
  table.add(in_ml("SVMRegressor"), support_vector_regressor);
}

}  // namespace ulpine
