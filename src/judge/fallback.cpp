#include "judge/fallback.h"

#include <algorithm>

#include "base/error.h"
#include "frontends/onnx/onnx_subject.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

// The one-node model takes each operand once, and none that is left out.
std::vector<Data> feed_of(const Model& model, std::span<const std::string> operands,
                          std::span<const Data> values) {
  std::vector<Data> feed;
  feed.reserve(model.graph.inputs.size());
  for (const ValueInfo& input : model.graph.inputs) {
    feed.push_back(values[std::ranges::find(operands, input.name) - operands.begin()]);
  }
  return feed;
}

std::vector<Data> results_of(const Node& node, Observation observation) {
  // It has the operator, so the operands are at fault.
  if (observation.verdict == Verdict::error && observation.message.starts_with("Non-zero status"))
    refuse("ONNX Runtime, which computes this operator for ulpine, says: {}", observation.message);
  if (observation.verdict != Verdict::ok) {
    throw Unsupported(fmt::format(
        "the operator {}{}{} of node \"{}\", which ONNX Runtime could not stand in "
        "for: {}",
        node.domain, node.domain.empty() ? "" : ".", node.op, node.label(), observation.message));
  }
  std::vector<Data> results;
  results.reserve(node.outputs.size());
  auto next = observation.outputs.begin();
  for (const std::string& name : node.outputs) {
    results.push_back(name.empty() ? Data() : std::move(*next++));
  }
  return results;
}

// Unoptimised ONNX Runtime with each library of custom operators, or else without any.
std::vector<BackendSpec> stand_ins(const WorkerPool& pool) {
  const BackendSpec plain = parse_spec("ort:opt=none");
  std::vector<BackendSpec> specs;
  for (const BackendSpec& backend : pool.with_custom_operators()) {
    BackendSpec spec = plain;
    // The library is built for one release of ONNX Runtime.
    for (const char* key : {"custom_ops", "lib", "python"}) {
      if (backend.options.contains(key)) spec.options[key] = backend.options.at(key);
    }
    if (std::ranges::count(specs, spec) == 0) specs.push_back(std::move(spec));
  }
  if (specs.empty()) specs.push_back(plain);
  return specs;
}

}  // namespace

Fallback runtime_fallback(WorkerPool& pool) {
  return [&pool](const Node& node, const Opsets& opsets, std::span<const std::vector<Data>> sets) {
    std::vector<std::string> operands = node.inputs;
    std::ranges::move(captured_names(node), std::back_inserter(operands));
    const SubjectPtr alone = onnx_subject(single_node_model(node, opsets, sets.front()));

    std::vector<std::vector<Data>> feeds;
    feeds.reserve(sets.size());
    for (const std::vector<Data>& set : sets)
      feeds.push_back(feed_of(alone->model(), operands, set));

    std::vector<Observation> observations;
    for (const BackendSpec& spec : stand_ins(pool)) {
      observations = pool.run(spec, *alone, feeds);
      if (observations.front().verdict != Verdict::unsupported) break;
    }
    std::vector<std::vector<Data>> results;
    results.reserve(sets.size());
    for (Observation& observation : observations) {
      results.push_back(results_of(node, std::move(observation)));
    }
    return results;
  };
}

}  // namespace ulpine
