#include <algorithm>
#include <unordered_map>

#include "frontends/onnx/schemas/shapes.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "oracle/oracle.h"
#include "oracle/stages.h"
#include "reference/schedule.h"

namespace ulpine {
namespace {

// Unknown dimensions count as 1, so the estimate errs low and refuses nothing that would fit.
double elements_of(const Type& type) {
  double elements = 1;
  for (const Dim& dim : type.shape.value_or(std::vector<Dim>())) {
    if (dim.size >= 0) elements *= static_cast<double>(dim.size);
  }
  return elements;
}

// Then no inputs can tell more, and inference, which costs as much as a small test, is spared.
bool has_all_sizes(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    return std::ranges::all_of(node.outputs, [&](const std::string& name) {
      const auto found = graph.types.find(name);
      return name.empty() || (found != graph.types.end() && static_shape(found->second));
    });
  });
}

struct Held {
  double bytes = 0;
  bool noisy = false;
};

size_t estimate_for(const Model& model, std::span<const Data> inputs, const Stage& stage) {
  const double noisy_element = (stage.shadows + 1.0) * sizeof(double);
  const bool known = has_all_sizes(model.graph);
  const auto inferred = known ? decltype(Graph::types)() : infer_types(model, inputs);
  const auto& types = known ? model.graph.types : inferred;
  std::unordered_map<std::string_view, Held> held;
  double live = 0;
  double peak = 0;
  for (const ScheduledNode& step : schedule(model.graph)) {
    const Node& node = *step.node;
    const bool moves = only_moves(node) || step.reads.empty();
    const bool noisy = !moves || std::ranges::any_of(step.reads, [&](const std::string& name) {
      const auto found = held.find(name);
      return found != held.end() && found->second.noisy;
    });
    double made = 0;
    for (const std::string& output : node.outputs) {
      const auto found = types.find(output);
      if (found == types.end()) continue;
      const Type& type = found->second;
      const bool shadows = noisy && is_float(type.dtype);
      const double each = shadows ? noisy_element : static_cast<double>(size_of(type.dtype));
      held[output] = {elements_of(type) * each, shadows};
      made += held[output].bytes;
    }
    const bool in_parts = stage.rounding == Rounding::pooled && step.leads_to_output;
    peak = std::max(peak, live + made * (moves || in_parts ? 1 : kWorkingCopies));
    live += made;
    for (const std::string& name : step.frees) {
      if (const auto found = held.find(name); found != held.end()) live -= found->second.bytes;
    }
  }
  return static_cast<size_t>(std::min(peak, 0x1p62));
}

}  // namespace

size_t estimate_memory(const Model& model, std::span<const Data> inputs) {
  return estimate_for(model, inputs, kStages[first_stage(model)]);
}

size_t estimate_plain_memory(const Model& model, std::span<const Data> inputs) {
  return estimate_for(model, inputs, {.shadows = 0});
}

}  // namespace ulpine
