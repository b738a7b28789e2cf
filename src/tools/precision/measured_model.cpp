#include "tools/precision/measured_model.h"

#include <cstring>

#include "base/error.h"
#include "base/random.h"
#include "ir/types.h"
#include "reference/reference.h"
#include "tools/precision/retype.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kTrialCandidates = 3;
// A larger candidate fills a call by itself.
constexpr int64_t kLargestStacked = 1 << 16;

using Results = std::vector<std::vector<double>>;  // by output

Tensor repeated(const Tensor& part, Shape shape) {
  Tensor whole(part.dtype(), std::move(shape));
  if (whole.size() == 0) return whole;
  std::memcpy(whole.bytes(), part.bytes(), part.byte_size());
  for (size_t done = part.byte_size(); done < whole.byte_size(); done *= 2) {
    std::memcpy(whole.bytes() + done, whole.bytes(), std::min(done, whole.byte_size() - done));
  }
  return whole;
}

void lay_out(MeasuredModel& target, Stacking stacking, bool first_only) {
  target.stacking = stacking;
  target.width = target.shared_width = 0;
  for (SubjectInput& input : target.inputs) {
    input.size = target.pointwise() ? 1 : element_count(input.shape);
    input.stacked = !first_only || (input.searched() && target.width == 0);
    if (!input.searched()) continue;
    int64_t& width = input.stacked ? target.width : target.shared_width;
    input.offset = width;
    width += input.size;
  }
}

Batch trial_batch(const MeasuredModel& target, int64_t count) {
  Random random(0);
  Batch batch{count, std::vector<double>(count * target.width),
              std::vector<double>(target.shared_width)};
  for (const SubjectInput& input : target.inputs) {
    for (int64_t i = 0; input.searched() && i < (input.stacked ? count : 1) * input.size; ++i) {
      const int64_t at = i / input.size * target.width + input.offset + i % input.size;
      // Positive, as more functions are defined there; some above 1 and some below.
      const double value = std::exp(random.normal());
      (input.stacked ? batch.own : batch.shared)[at] =
          input.domain.first < 0 && input.domain.last < 0 ? -value : value;
    }
  }
  return batch;
}

Results results_of(const MeasuredModel& target, std::span<const Data> feed) {
  Results results;
  for (const Data& output : run_reference(target.wide, feed).outputs) {
    results.push_back(output.tensor ? output.tensor.to_doubles() : std::vector<double>());
  }
  return results;
}

bool agree(const Results& a, const Results& b) {
  return std::ranges::equal(a, b, [](const auto& first, const auto& second) {
    return std::ranges::equal(first, second, [](double x, double y) {
      return x == y || std::abs(x - y) <= 1e-9 * std::abs(x) || (std::isnan(x) && std::isnan(y));
    });
  });
}

// Whether candidates give together what they give one by one.
bool stacks(const MeasuredModel& target) {
  target.stacked_model(kTrialCandidates);
  const std::vector<Data> feed =
      target.wide_feed(trial_batch(target, kTrialCandidates), kTrialCandidates);
  const Results together = results_of(target, feed);
  Results apart(together.size());
  for (int64_t candidate = 0; candidate < kTrialCandidates; ++candidate) {
    const Results own = results_of(target, target.pick(feed, kTrialCandidates, candidate));
    for (size_t i = 0; i < own.size(); ++i) {
      if (target.pointwise() && own[i].size() != 1) return false;
      apart[i].insert(apart[i].end(), own[i].begin(), own[i].end());
    }
  }
  return agree(together, apart);
}

// Whether it gives the same for the same elements in a flat row, and for each of them alone.
bool is_pointwise(MeasuredModel target) {
  if (target.inputs.empty()) return false;
  const Shape shape = target.inputs.front().shape;
  for (SubjectInput& input : target.inputs) {
    const Tensor& held = input.held.tensor;
    if (input.held.kind != Data::Kind::none && !held) return false;
    if (input.shape != shape && (target.program || !held || held.size() != 1)) return false;
    if (held && held.size() != 1) {
      if (!is_measured(held.dtype())) return false;
      input.held = {};
    }
  }
  lay_out(target, Stacking::pointwise, false);
  if (!stacks(target)) return false;
  const int64_t count = element_count(shape);
  const std::vector<Data> flat = target.wide_feed(trial_batch(target, count), count);
  std::vector<Data> shaped;
  shaped.reserve(flat.size());
  for (const Data& input : flat) shaped.emplace_back(input.tensor.reshaped(shape));
  return agree(results_of(target, flat), results_of(target, shaped));
}

bool holds(const std::function<bool()>& trial) {
  try {
    return trial();
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

const SubjectInput* MeasuredModel::first_searched() const {
  const auto found = std::ranges::find_if(inputs, &SubjectInput::searched);
  return found != inputs.end() ? &*found : nullptr;
}

Shape MeasuredModel::stacked_shape(const SubjectInput& input, int64_t count) const {
  if (pointwise()) return {count};
  Shape shape = input.shape;
  if (!input.stacked || count == 1) return shape;
  if (stacking == Stacking::new_axis || shape.empty()) shape.insert(shape.begin(), 1);
  shape[0] *= count;
  return shape;
}

Model MeasuredModel::stacked_model(int64_t count) const {
  const Batch zeros{count, std::vector<double>(count * width), std::vector<double>(shared_width)};
  return with_inputs(model, narrowed(wide_feed(zeros, count)));
}

std::vector<Data> MeasuredModel::wide_feed(const Batch& batch, int64_t count) const {
  std::vector<Data> feed;
  for (const SubjectInput& input : inputs) {
    if (!input.searched()) {
      const Data held = as_doubles({&input.held, 1}).front();
      feed.push_back(held.tensor ? repeated(held.tensor, stacked_shape(input, count)) : held);
      continue;
    }
    double* to =
        feed.emplace_back(Tensor(DType::f64, stacked_shape(input, count))).tensor.data<double>();
    if (!input.stacked) {
      std::copy_n(&batch.shared[input.offset], input.size, to);
    } else if (input.size == width) {
      std::copy_n(batch.own.data(), count * width, to);
    } else {
      for (int64_t row = 0; row < count; ++row) {
        for (int64_t i = 0; i < input.size; ++i) *to++ = batch.own[row * width + input.offset + i];
      }
    }
  }
  return feed;
}

std::vector<Data> MeasuredModel::narrowed(std::span<const Data> wide_inputs) const {
  std::vector<Data> feed(wide_inputs.begin(), wide_inputs.end());
  for (size_t i = 0; i < feed.size(); ++i) {
    const DType own = model.graph.inputs[i].type.dtype;
    if (!is_measured(own)) continue;
    if (feed[i].tensor) feed[i].tensor = FloatGrid(own).narrowed(feed[i].tensor);
    for (Tensor& item : feed[i].items) item = convert(item, own);
  }
  return feed;
}

std::vector<Data> MeasuredModel::pick(std::span<const Data> feed, int64_t count, int64_t candidate,
                                      int64_t copies) const {
  std::vector<Data> picked(feed.begin(), feed.end());
  for (size_t i = 0; i < picked.size(); ++i) {
    if (!inputs[i].stacked || !feed[i].tensor) continue;
    const int64_t size = feed[i].tensor.size() / count;
    picked[i] =
        repeated(feed[i].tensor.view(candidate * size, {size}), stacked_shape(inputs[i], copies));
  }
  return picked;
}

Model with_inputs(Model model, std::span<const Data> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor) model.graph.inputs[i].type.shape = type_of(inputs[i]).shape;
  }
  revalidate(model);
  return model;
}

std::vector<Data> as_doubles(std::span<const Data> values) {
  const auto widen = [](Tensor& tensor) {
    if (is_measured(tensor.dtype())) tensor = convert(tensor, DType::f64);
  };
  std::vector<Data> wide(values.begin(), values.end());
  for (Data& value : wide) {
    widen(value.tensor);
    std::ranges::for_each(value.items, widen);
  }
  return wide;
}

void choose_stacking(MeasuredModel& target, bool alone) {
  target.wide = widened(target.model);
  lay_out(target, Stacking::none, false);
  target.elements = std::max<int64_t>(target.width, 1);
  for (const auto& output : results_of(target, target.wide_feed(trial_batch(target, 1), 1))) {
    target.elements += std::ssize(output);
  }
  if (holds([&] { return is_pointwise(target); })) {
    const Graph& graph = target.model.graph;
    target.one_function =
        graph.nodes.size() == 1 && graph.inputs.size() <= 2 && !target.model.functions;
    const auto one_value = [](const SubjectInput& input) {
      return input.searched() || input.held.tensor.size() == 1;
    };
    if (target.width > 0 && std::ranges::all_of(target.inputs, one_value)) {
      lay_out(target, Stacking::pointwise, false);
      target.elements = target.width + 1;
      return;
    }
  }
  if (alone || target.width == 0 || target.elements > kLargestStacked) return;
  for (const bool first_only : {false, true}) {
    for (const Stacking stacking : {Stacking::first_axis, Stacking::new_axis}) {
      lay_out(target, stacking, first_only);
      if (holds([&] { return stacks(target); })) return;
    }
  }
  lay_out(target, Stacking::none, false);
}

}  // namespace ulpine::precision
