#include "judge/layers.h"

#include <algorithm>
#include <unordered_set>

#include "backend/runner.h"
#include "base/error.h"
#include "base/memory.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/slice.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "judge/inside/segments.h"
#include "judge/judge.h"
#include "judge/standard.h"

namespace ulpine {
namespace {

// An element that is judged takes about this much, with its shadows and its bands.
constexpr size_t kBytesPerElement = 160;
constexpr size_t kLargestBatchBytes = size_t{640} << 20;

Names outputs_of(const Graph& graph, const NodeSet& nodes) {
  Names names;
  for (const size_t node : nodes) {
    std::ranges::copy(graph.nodes[node].outputs, std::back_inserter(names));
  }
  std::erase(names, "");
  return names;
}

// A value whose size inference cannot tell is taken to be as large as the largest so far.
std::vector<NodeSet> batches_of(const Model& model, std::span<const Data> inputs) {
  const auto types = infer_types(model, inputs);
  const auto budget =
      static_cast<int64_t>(std::min(kLargestBatchBytes, memory_limit() / 4) / kBytesPerElement);
  int64_t largest = 1;
  for (const Data& input : inputs) largest = std::max(largest, input.tensor.size());

  std::vector<NodeSet> batches;
  int64_t held = 0;
  for (size_t node = 0; node < model.graph.nodes.size(); ++node) {
    int64_t elements = 0;
    for (const std::string& name : outputs_of(model.graph, {node})) {
      const auto type = types.find(name);
      const auto shape = type != types.end() ? static_shape(type->second) : std::nullopt;
      const int64_t size = shape ? element_count(*shape) : largest;
      largest = std::max(largest, size);
      elements += size;
    }
    held += elements;
    if (batches.empty() || held > budget) {
      batches.emplace_back();
      held = elements;
    }
    batches.back().push_back(node);
  }
  return batches;
}

using Judged = std::map<std::string, OutputJudgement>;

Judged by_name(const std::vector<OutputJudgement>& values) {
  Judged judged;
  for (const OutputJudgement& value : values) judged.emplace(value.name, value);
  return judged;
}

bool looks_inside(const Judging& judging) {
  return judging.inside != LookInside::never && !judging.tolerance;
}

Judged from_own_operands(const Slice& part, std::span<const Data> got, const Sample& sample,
                         const Judging& judging, Runtime& runtime) {
  const Standard standard({.subject = part.subject, .judging = judging},
                          sample_of(part.subject->model(), part.inputs, sample.number), runtime);
  return judge_each_output(*part.subject, part.inputs, got, standard.settings());
}

// The oracle starts from the model's inputs each time, to know all the rounding on the way.
Judged from_model_inputs(const Slicer& slicer, const Names& names, std::vector<Data> got,
                         const NamedValues& inputs, const Sample& sample, const Judging& judging,
                         Runtime& runtime) {
  const Slice part = slicer.cut(slicer.ancestors(names), names, inputs);
  Judging from_outside = judging;
  from_outside.inside = LookInside::never;
  Sample judged{.number = sample.number};
  for (const ValueInfo& input : part.subject->graph().inputs) {
    judged.given.values[input.name] = inputs.at(input.name);
  }
  const BackendTrial trial = judge_observed({.subject = part.subject, .judging = from_outside},
                                            judged, {.outputs = std::move(got)}, runtime);
  if (trial.judgement.outputs.empty()) throw Unsupported(trial.message);
  return by_name(trial.judgement.outputs);
}

void add_rows(const Graph& graph, const NodeSet& nodes, const Judged& judged, Layers& layers) {
  for (const size_t place : nodes) {
    const Node& node = graph.nodes[place];
    for (const std::string& name : outputs_of(graph, {place})) {
      const auto value = judged.find(name);
      if (value != judged.end())
        layers.rows.push_back({node.label(), node.op, node.index, value->second});
    }
  }
}

}  // namespace

Layers judge_given_layers(const Case& test_case, const Sample& sample, const BackendTrial& trial,
                          Runtime& runtime) {
  const Slice whole{test_case.subject, inputs_of(test_case, sample)};
  Layers layers;
  add_rows(whole.subject->graph(), Dataflow(whole.subject->model()).all(),
           looks_inside(test_case.judging)
               ? from_own_operands(whole, *sample.got, sample, test_case.judging, runtime)
               : by_name(trial.judgement.outputs),
           layers);
  return layers;
}

Layers judge_layers(const Case& test_case, const Sample& sample, const BackendSpec& backend,
                    Runtime& runtime) {
  const Graph& graph = test_case.subject->graph();
  const std::vector<Data> given = inputs_of(test_case, sample);
  NamedValues inputs;
  for (size_t i = 0; i < given.size(); ++i) inputs[graph.inputs[i].name] = given[i];

  const Slicer slicer(*test_case.subject);
  NodeSet ahead = slicer.all();
  NamedValues live = inputs;
  Layers layers;
  std::vector<NodeSet> pending = batches_of(test_case.subject->model(), given);
  std::ranges::reverse(pending);
  while (!pending.empty()) {
    const NodeSet batch = std::move(pending.back());
    pending.pop_back();
    const Names names = outputs_of(graph, batch);
    const Slice part = slicer.cut(batch, names, live);
    Observation observation = observe(*part.subject, part.inputs, backend, runtime.pool());
    // The nodes before the one that it fails on still get their rows.
    if (observation.verdict != Verdict::ok && observation.verdict != Verdict::timeout &&
        batch.size() > 1) {
      const auto middle = batch.begin() + std::ssize(batch) / 2;
      pending.emplace_back(middle, batch.end());
      pending.emplace_back(batch.begin(), middle);
      continue;
    }
    const std::string at = batch.size() == 1 ? describe(graph.nodes[batch[0]]) + ": " : "";
    if (observation.verdict != Verdict::ok) {
      layers.stopped = at + observation.message;
      break;
    }
    try {
      const Judging& judging = test_case.judging;
      const std::vector<Data>& got = observation.outputs;
      add_rows(graph, batch,
               looks_inside(judging)
                   ? from_own_operands(part, got, sample, judging, runtime)
                   : from_model_inputs(slicer, names, got, inputs, sample, judging, runtime),
               layers);
    } catch (const Unsupported& lack) {
      layers.stopped = at + lack.what();
      break;
    }
    for (size_t i = 0; i < names.size(); ++i) live[names[i]] = std::move(observation.outputs[i]);
    ahead = subtract(ahead, batch);
    const Names needs = slicer.needs(ahead);
    const std::unordered_set<std::string> needed(needs.begin(), needs.end());
    std::erase_if(live, [&](const auto& value) { return !needed.contains(value.first); });
  }
  return layers;
}

}  // namespace ulpine
