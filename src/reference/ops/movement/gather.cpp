// Reading elements at the positions that a tensor names.

#include <array>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

int64_t axis_of(const Call& call) {
  return resolve_axis(call.int_attribute("axis", 0), call[0].rank());
}

Value gather(Call& call) {
  const Value& data = call[0];
  const int64_t axis = axis_of(call);
  const Positions positions = resolve_indices(call[1], {&data.shape()[axis], 1});
  return with_doubts(pick(data, axis, positions.at),
                     align_doubts(positions.doubts, axis, data.rank() - axis - 1));
}

Value gather_elements(Call& call) {
  const Value& data = call[0];
  const int64_t axis = axis_of(call);
  const Positions positions = resolve_indices(call[1], {&data.shape()[axis], 1});
  return with_doubts(take(data, element_offsets(positions.at, data.shape(), axis)),
                     positions.doubts);
}

Value gather_nd(Call& call) {
  const Value& data = call[0];
  const int64_t batch_axes = call.int_attribute("batch_dims", 0);
  const Positions slices = slice_numbers(call[1], data.shape(), batch_axes);
  const int64_t indexed = batch_axes + call[1].shape().back();
  Shape rows{extent(data.shape(), 0, indexed)};
  rows.insert(rows.end(), data.shape().begin() + indexed, data.shape().end());
  return with_doubts(pick(reshape(data, rows), 0, slices.at),
                     align_doubts(slices.doubts, 0, data.rank() - indexed));
}

Value reverse_sequence(Call& call) {
  const Value& x = call[0];
  const int64_t batch_axis = call.int_attribute("batch_axis", 1);
  const int64_t time_axis = call.int_attribute("time_axis", 0);
  if ((batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis) {
    refuse("batch_axis and time_axis must be 0 and 1, not {} and {}", batch_axis, time_axis);
  }
  if (x.rank() < 2 || call[1].shape() != Shape{x.shape()[batch_axis]}) {
    refuse("lengths of shape {} do not fit an input of shape {}", describe(call[1].shape()),
           describe(x.shape()));
  }
  const Tensor doubts = selection_doubts(call[1]);
  std::vector<int64_t> lengths = call[1].reference().to_integers();
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] >= 0 && lengths[i] <= x.shape()[time_axis]) continue;
    if (!doubts || doubts.data<uint8_t>()[i] == 0) {
      refuse("length {} is out of range for {} steps", lengths[i], x.shape()[time_axis]);
    }
    lengths[i] = 0;
  }
  const int64_t columns = x.shape()[1];
  const Tensor sources = index_table({x.shape()[0], columns}, [&](int64_t i) {
    std::array at{i / columns, i % columns};
    const int64_t length = lengths[at[batch_axis]];
    if (at[time_axis] < length) at[time_axis] = length - 1 - at[time_axis];
    return at[0] * columns + at[1];
  });
  Shape rows(x.shape().begin() + 1, x.shape().end());
  rows[0] = sources.size();
  return with_doubts(pick(reshape(x, rows), 0, sources),
                     align_doubts(doubts, batch_axis, x.rank() - 1 - batch_axis));
}

Value one_hot(Call& call) {
  const Value indices = cast(call.context, call[0], DType::i64);
  const Value classes = cast(call.context, call[1], DType::i64);
  if (classes.size() != 1 || call[2].size() != 2) refuse("it needs one depth and two values");
  if (selection_doubts(classes)) call.path_uncertain = true;
  const int64_t depth = classes.reference().integer_at(0);
  const int64_t axis = resolve_axis(call.int_attribute("axis", -1), indices.rank() + 1);
  const Tensor& at = indices.reference();
  const auto any = [&](const auto& test) { return any_element(call[0].reference(), test); };
  // Before opset 11 negative indices are both forbidden and said to select nothing, while backends
  // count from the end.
  const bool wraps = call.opset >= 11 || !any([](const Block& x) { return x < 0; }) ||
                     ask(call, "a negative index", {"counts from the end", "selects nothing"}) == 0;
  // The text casts a fractional index, but in ONNX's Python reference it selects nothing.
  const bool truncates = !any([](const Block& x) { return x != trunc(x); }) ||
                         ask(call, "a fractional index", {"is truncated", "selects nothing"}) == 0;
  Shape line(at.shape().begin(), at.shape().begin() + axis);
  line.push_back(1);
  line.insert(line.end(), at.shape().begin() + axis, at.shape().end());
  const int64_t inner = extent(line, axis, std::ssize(line));
  const Tensor is_on = index_table(replace_axis(line, axis, {depth}), [&](int64_t i) {
    const int64_t source = i / inner / depth * inner + i % inner;
    const int64_t index = at.data<int64_t>()[source];
    const bool selects =
        truncates || call[0].reference().double_at(source) == static_cast<double>(index);
    return selects && (index < 0 && wraps ? index + depth : index) == i / inner % depth;
  });
  const Tensor doubts = selection_doubts(indices);
  return with_doubts(take(call[2], is_on), doubts ? doubts.reshaped(line) : doubts);
}

// Unlike an index, a label does not count from the end.
Positions resolve_labels(const Value& labels, int64_t classes) {
  Positions positions = resolve_indices(labels, {&classes, 1});
  for (int64_t i = 0; i < labels.size(); ++i) {
    const int64_t label = labels.reference().integer_at(i);
    if (label < 0 && (!positions.doubts || positions.doubts.data<uint8_t>()[i] == 0)) {
      refuse("label {} is out of range for {} classes", label, classes);
    }
  }
  return positions;
}

// The function body would do, but it gives answers for labels and weights that do not fit.
// SoftmaxCrossEntropyLoss ends in this operator.
Value likelihood_loss(Call& call) {
  Context& context = call.context;
  const Value& scores = call[0];
  if (scores.rank() < 2 || call[1].shape() != replace_axis(scores.shape(), 1, {})) {
    refuse("labels of shape {} do not fit scores of shape {}", describe(call[1].shape()),
           describe(scores.shape()));
  }
  const int64_t classes = scores.shape()[1];
  if (call.has(2) && call[2].shape() != Shape{classes}) {
    refuse("weights of shape {} do not fit {} classes", describe(call[2].shape()), classes);
  }
  const std::string reduction = call.string_attribute("reduction", "mean");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    refuse("reduction is \"{}\", not none, sum or mean", reduction);
  }

  const Value labels = cast(context, call[1], DType::i64);
  const auto* ignored = call.node.find<int64_t>("ignore_index");
  const auto unless_ignored = [&](const Value& x) {
    if (ignored == nullptr) return x;
    const Value mark(index_table({}, [&](int64_t) { return *ignored; }));
    return where(context, equal(context, labels, mark), constant(x.dtype, 0), x);
  };
  const Positions chosen = resolve_labels(unless_ignored(labels), classes);
  const Tensor at = chosen.at.reshaped(replace_axis(scores.shape(), 1, {1}));
  const Value picked =
      reshape(take(scores, element_offsets(at, scores.shape(), 1)), labels.shape());
  const Value weights =
      unless_ignored(call.has(2) ? with_doubts(pick(call[2], 0, chosen.at), chosen.doubts)
                                 : broadcast_to(constant(scores.dtype, 1), labels.shape()));
  Value losses = negate(context, unless_ignored(with_doubts(picked, chosen.doubts)));
  if (call.has(2)) losses = multiply(context, losses, weights);
  if (reduction == "none") return losses;

  const auto axes = axis_range(0, labels.rank());
  const auto total = [&](const Value& x) { return reshape(reduce_sum(context, x, axes), {}); };
  if (reduction == "sum") return total(losses);
  if (call.has(2) || ignored != nullptr) return divide(context, total(losses), total(weights));
  return reshape(reduce_mean(context, losses, axes), {});
}

}  // namespace

void add_gather_kernels(KernelTable& table) {
  table.add("Gather", gather);
  table.add("GatherElements", gather_elements);
  table.add("GatherND", gather_nd);
  table.add("ReverseSequence", reverse_sequence);
  table.add("OneHot", one_hot);
  table.add("NegativeLogLikelihoodLoss", likelihood_loss);
}

}  // namespace ulpine
