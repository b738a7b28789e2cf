#include "reference/schedule.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "frontends/onnx/schemas/signatures.h"
#include "ir/operator_table.h"
#include "ir/walk.h"
#include "reference/ops/delegate.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

using NameSet = std::unordered_set<std::string_view>;

ScheduledNode step_for(const Node& node) {
  ScheduledNode step{&node, captured_names(node)};
  step.reads.insert(step.reads.end(), node.inputs.begin(), node.inputs.end());
  std::erase(step.reads, "");
  return step;
}

std::vector<ScheduledNode> in_order(const Graph& graph) {
  NameSet weights;
  for (const Initializer& initializer : graph.initializers) weights.insert(initializer.name);
  std::vector<ScheduledNode> waiting;
  std::unordered_map<std::string_view, size_t> waiting_for;
  std::vector<ScheduledNode> steps;
  steps.reserve(graph.nodes.size());
  const auto release = [&](size_t index) {
    if (waiting[index].node == nullptr) return;
    steps.push_back(std::move(waiting[index]));
    waiting[index].node = nullptr;
  };
  for (const Node& node : graph.nodes) {
    ScheduledNode step = step_for(node);
    if (std::ranges::all_of(step.reads,
                            [&](const std::string& name) { return weights.contains(name); })) {
      for (const std::string& output : node.outputs) waiting_for[output] = waiting.size();
      waiting.push_back(std::move(step));
      continue;
    }
    for (const std::string& name : step.reads) {
      if (const auto found = waiting_for.find(name); found != waiting_for.end())
        release(found->second);
    }
    steps.push_back(std::move(step));
  }
  for (size_t index = 0; index < waiting.size(); ++index) release(index);
  return steps;
}

}  // namespace

const Kernel* find_kernel(const Node& node) {
  if (node.domain.empty()) return kernel_table().find(node.op);
  if (node.domain == kMicrosoftDomain && find_signature(node, 1) == nullptr) return nullptr;
  return kernel_table().find(kernel_name(node.domain, node.op));
}

std::vector<ScheduledNode> schedule(const Graph& graph) {
  std::vector<ScheduledNode> steps = in_order(graph);
  NameSet needed;
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  NameSet shown = needed;
  for (ScheduledNode& step : std::views::reverse(steps)) {
    for (const std::string& output : step.node->outputs) {
      step.leads_to_output |= shown.contains(output);
      if (!needed.contains(output)) step.frees.push_back(output);
    }
    const bool passes_on = step.leads_to_output && only_moves(*step.node);
    if (step.leads_to_output && is_op(*step.node, "DequantizeLinear"))
      shown.insert(step.node->inputs.front());
    for (const std::string& name : step.reads) {
      if (needed.insert(name).second) step.frees.push_back(name);
      if (passes_on) shown.insert(name);
    }
  }
  return steps;
}

}  // namespace ulpine
