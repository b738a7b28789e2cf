#include <utility>

#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

// False unless the reduction is defined and cannot overflow on its way.
bool reduced_bounds(Step& s, int64_t count, Bounds& bounds) {
  const std::string_view name = s.op.name;
  const double most = s.x.bounds.magnitude();
  if (name == "ReduceSum") {
    bounds = summed(s.x.bounds, count);
  } else if (name == "ReduceL1") {
    bounds = summed({0, most}, count);
  } else if (name == "ReduceSumSquare") {
    bounds = summed({0, most * most}, count);
  } else if (name == "ReduceL2") {
    bounds = summed({0, most}, count);
    return summed({0, most * most}, count).within(limits_of(s.x.dtype));
  } else if (name == "ReduceProd") {
    bounds = {1, 1};
    for (int64_t i = 0; i < count && i < 64; ++i) bounds = hull(bounds, bounds * s.x.bounds);
    return count <= 16;
  } else if (name == "ReduceLogSum" || name == "ReduceLogSumExp") {
    bounds = {std::min(s.x.bounds.low, -3.0), s.x.bounds.high + 7};
    return count > 0;
  } else {
    bounds = s.x.bounds;
    return count > 0 &&
           (name != "ReduceMean" || summed(bounds, count).within(limits_of(s.x.dtype)));
  }
  return true;
}

bool reduce(Step& s) {
  const bool axes_are_operand = s.opset >= 18 || s.op.name == "ReduceSum";
  std::vector<bool> chosen(s.x.rank(), false);
  if (s.x.rank() > 0 && s.chance(0.85)) {
    const Shape axes = s.some_axes();
    for (const int64_t axis : axes) chosen[axis] = true;
    if (axes_are_operand) {
      s.integers(s.spelled(axes, s.x.rank()));
    } else {
      s.set("axes", s.spelled(axes, s.x.rank()));
    }
  } else {
    if (axes_are_operand && s.chance(0.4)) s.integers({});
    chosen.assign(chosen.size(), !axes_are_operand || !s.flag("noop_with_empty_axes", 0.4));
  }
  const bool keep = s.chance(0.55);
  if (!keep || s.chance(0.5)) s.set("keepdims", keep);
  Shape shape;
  int64_t count = 1;
  for (int64_t axis = 0; axis < s.x.rank(); ++axis) {
    if (chosen[axis]) count *= at_most(s.x.shape[axis]);
    if (!chosen[axis] || keep) shape.push_back(chosen[axis] ? 1 : s.x.shape[axis]);
  }
  Bounds bounds;
  return reduced_bounds(s, count, bounds) && s.gives(shape, bounds);
}

int64_t set_axis(Step& s) {
  const int64_t axis = s.axis();
  s.set("axis", s.spelled(axis, s.x.rank()));
  return axis;
}

// Among computed floats, rounding noise often leaves the order of equal ones undecided.
bool can_rank(Step& s) { return !is_float(s.x.dtype) || s.x.is_source() || s.chance(0.3); }

bool arg_extreme(Step& s) {
  if (!can_rank(s)) return false;
  const int64_t axis = set_axis(s);
  Shape shape = s.x.shape;
  const int64_t size = std::exchange(shape[axis], 1);
  if (s.chance(0.5)) {
    s.set("keepdims", int64_t{0});
    shape.erase(shape.begin() + axis);
  }
  s.flag("select_last_index", 0.4);
  return size != 0 && s.gives(DType::i64, shape, {0, at_most(size) - 1.0});
}

bool cumulative_sum(Step& s) {
  const int64_t axis = s.axis();
  const DType dtype = s.one_of({DType::i32, DType::i64});
  s.scalar(dtype, s.spelled(axis, s.x.rank()));
  s.flag("exclusive", 0.4);
  s.flag("reverse", 0.4);
  return s.gives(s.x.shape, with_zero(summed(s.x.bounds, at_most(s.x.shape[axis]))));
}

bool top_k(Step& s) {
  Shape shape = s.x.shape;
  int64_t& size = shape[set_axis(s)];
  if (size <= 0 || !can_rank(s)) return false;
  const Bounds places{0, size - 1.0};
  size = s.between(1, size);
  s.integers({size});
  if (s.chance(0.4)) s.set("largest", int64_t{0});
  return s.moves_to(shape) && s.gives(DType::i64, shape, places);
}

bool softmax(Step& s) {
  const int64_t size = s.x.shape[s.chance(0.7) ? set_axis(s) : s.x.rank() - 1];
  if (s.op.name == "Hardmax" ? !can_rank(s) : s.op.name == "LogSoftmax" && size == 1) return false;
  const double spread = s.x.bounds.high - s.x.bounds.low;
  return s.gives(s.x.shape, s.op.name == "LogSoftmax" ? Bounds{-spread - 7, 0} : kUnit);
}

bool loss(Step& s) {
  const int64_t classes = s.x.shape[1];
  if (classes < 2) return false;
  Shape shape = s.x.shape;
  shape.erase(shape.begin() + 1);
  s.parameter(s.one_of({DType::i64, DType::i32}), shape, {0, classes - 1.0});
  if (s.chance(0.5)) s.parameter(s.x.dtype, {classes}, kPositive);
  const std::string_view reduction = s.one_of({"none", "sum", "mean"});
  s.set("reduction", reduction);
  // A mean over nothing but ignored targets is 0 / 0.
  if (reduction != "mean" && s.chance(0.4)) s.set("ignore_index", s.below(classes));
  const Bounds each = around_zero(kPositive.high * (2 * s.x.bounds.magnitude() + 7));
  return s.gives(reduction == "none" ? shape : Shape{},
                 summed(each, reduction == "sum" ? most_elements(shape) : 1));
}

constexpr TypeSet kOrdered = kUsual | kBytes;
constexpr Bounds kLogits = around_zero(200);

constexpr Operator kReductionOperators[] = {
    {"ReduceL1", {reduce}, kUsual, kWide, 13, 1},
    {"ReduceL2", {reduce}, kUsual, kWide, 13, 1},
    {"ReduceLogSum", {reduce}, kReal, kFloats, 13, 2, nullptr, {0.0625, 30}},
    {"ReduceLogSumExp", {reduce}, kReal, kFloats, 13, 1, nullptr, around_zero(30)},
    {"ReduceMax", {reduce}, kOrdered | kBool, kWide | kBytes | kBool},
    {"ReduceMean", {reduce}, kUsual, kWide, 13, 3},
    {"ReduceMin", {reduce}, kOrdered | kBool, kWide | kBytes | kBool},
    {"ReduceProd", {reduce}, kUsual, kWide, 13, 1},
    {"ReduceSum", {reduce}, kUsual, kWide, 13, 3},
    {"ReduceSumSquare", {reduce}, kUsual, kWide, 13, 1},
    {"ArgMax", {arg_extreme, 1}, kOrdered, kNumbers | kBf16, 13, 1},
    {"ArgMin", {arg_extreme, 1}, kOrdered, kNumbers | kBf16, 13, 1},
    {"CumSum", {cumulative_sum, 1}, kUsual, kWide},
    {"TopK", {top_k, 1}, kUsual, kNumbers, 13, 1},
    {"Hardmax", {softmax, 1}, kSingle, kFloats, 13, 1},
    {"LogSoftmax", {softmax, 1}, kReal, kFloats, 13, 1, nullptr, kLogits},
    {"Softmax", {softmax, 1}, kReal, kFloats, 13, 3, nullptr, kLogits},
    {"NegativeLogLikelihoodLoss", {loss, 2, 4, false}, kF32, kReal, 13, 1},
    {"SoftmaxCrossEntropyLoss", {loss, 2, 4, false}, kF32, kReal, 13, 1, nullptr, around_zero(30)},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace ulpine::generation
