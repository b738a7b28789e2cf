#include "tools/campaign/root_cause.h"

#include <algorithm>
#include <bit>

#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/types.h"
#include "judge/fallback.h"
#include "judge/judge.h"
#include "reference/reference.h"
#include "tools/bisect/probe.h"

namespace ulpine {
namespace {

bool are_alike(const BackendTrial& a, const BackendTrial& b) {
  const auto errors = [](const OutputJudgement& output) {
    return std::pair(output.wrong, std::bit_cast<uint64_t>(output.max_abs_error));
  };
  return a.verdict() == b.verdict() &&
         std::ranges::equal(a.judgement.outputs, b.judgement.outputs, {}, errors, errors);
}

Case reshaping(const Tensor& value, const Case& like) {
  const Data x{value.reshaped({value.size()})};
  const Data y{value.reshaped({1, value.size()})};
  Model model;
  model.opsets = {{"", 17}};
  model.graph = {
      .name = "reshaping", .inputs = {{"x", type_of(x)}}, .outputs = {{"y", type_of(y)}}};
  model.graph.nodes = {{.op = "Unsqueeze", .inputs = {"x", "axes"}, .outputs = {"y"}}};
  model.graph.initializers = {{"axes", Tensor::zeros(DType::i64, {1})}};
  validate_model(model);
  Case test_case{.subject = onnx_subject(std::move(model)),
                 .backends = like.backends,
                 .judging = like.judging};
  test_case.samples.emplace_back().given.values["x"] = x;
  return test_case;
}

bool needs_64_bits(const Tensor& value) {
  if (!value || size_of(value.dtype()) < 8) return false;
  const DType narrow = is_float(value.dtype()) ? DType::f32 : DType::i32;
  return convert(value, narrow).to_doubles() != value.to_doubles();
}

}  // namespace

std::optional<Case> with_poison(const Case& test_case, Verdict verdict, Runtime& runtime) {
  Case poisoned = test_case;
  BackendSpec& backend = poisoned.backends.front();
  const bool can = backend_kind(backend.name).worker != BackendKind::Worker::command;
  if (!can || verdict != Verdict::wrong || backend.options.contains("poison")) return {};
  backend.options["poison"] = {"on"};
  if (judge_gravest(poisoned, runtime).verdict() != verdict) return {};
  return poisoned;
}

void drop_needless_poison(Reduction& reduction, Runtime& runtime) {
  Case plain = reduction.test_case;
  if (plain.backends.front().options.erase("poison") == 0) return;
  BackendTrial failure = judge_gravest(plain, runtime);
  if (!are_alike(failure, reduction.failure)) return;
  reduction.test_case = std::move(plain);
  failure.own_values = reduction.failure.own_values;
  reduction.failure = std::move(failure);
  if (reduction.culprit && reduction.culprit->cure)
    reduction.culprit->cure->options.erase("poison");
}

std::optional<Case> node_that_fails_alone(const Case& test_case, Runtime& runtime) {
  if (test_case.subject->graph().nodes.size() < 2) return {};
  Examiner examiner(test_case, test_case.backends.front(), runtime, 0);
  Probe probe(examiner.choose_sample(test_case.samples.front().number), examiner);
  for (const size_t node : probe.slicer().all()) {
    if (probe.judge({node}).verdict() != Verdict::wrong) continue;
    Case alone = examiner.case_of(probe.cut({node}));
    alone.backends = test_case.backends;
    return alone;
  }
  return {};
}

std::optional<Case> value_that_is_lost(const Case& test_case, Runtime& runtime) {
  std::vector<Data> values = inputs_of(test_case, test_case.samples.front());
  std::ranges::move(
      run_reference(test_case.subject->model(), values, runtime_fallback(runtime.pool())).outputs,
      std::back_inserter(values));
  for (const Initializer& weight : test_case.subject->graph().initializers) {
    values.emplace_back(weight.value);
  }
  for (const Data& value : values) {
    if (!needs_64_bits(value.tensor)) continue;
    Case moved = reshaping(value.tensor, test_case);
    if (judge_gravest(moved, runtime).verdict() == Verdict::wrong) return moved;
  }
  return {};
}

}  // namespace ulpine
