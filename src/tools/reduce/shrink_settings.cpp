#include <algorithm>
#include <array>

#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "tools/reduce/shrinker.h"

namespace ulpine {
namespace {

// A report is plainer without these, unless the fault needs them.
constexpr std::array<std::string_view, 5> kIncidentalKeys = {"threads", "cpu", "mode", "shapes",
                                                             "codegen"};

void drop_pass(BackendSpec& backend, const std::string& key, const std::string& pass) {
  std::erase(backend.options[key], pass);
  if (backend.options[key].empty()) backend.options.erase(key);
}

void make_weight(Graph& graph, const std::string& name, const Tensor& value) {
  std::erase_if(graph.nodes, [&](const Node& node) { return node.outputs == Names{name}; });
  graph.initializers.push_back({name, value});
}

void drop_other_domains(Draft& draft) {
  const auto calls = [&](const Node& node) {
    return is_local_function(node, draft.model.functions.get());
  };
  if (any_node(draft.model.graph, calls)) return;
  draft.model.functions = nullptr;
  std::erase_if(draft.model.opsets, [&](const auto& opset) {
    return !opset.first.empty() &&
           std::ranges::count(draft.model.graph.nodes, opset.first, &Node::domain) == 0;
  });
}

}  // namespace

Offer shrink_passes(const Specimen& specimen, Runtime& runtime) {
  if (specimen.backend.options.empty()) return {};
  std::vector<Edit> edits;
  for (const OptionInfo& option : runtime.pool().describe(specimen.backend).options) {
    const auto given = specimen.backend.options.find(option.key);
    if (given == specimen.backend.options.end()) continue;
    if (std::ranges::count(kIncidentalKeys, option.key) > 0) {
      edits.emplace_back([&](Draft& draft) { draft.backend.options.erase(option.key); });
    }
    if (!option.passes) continue;
    for (const std::string& pass : given->second) {
      edits.emplace_back([&](Draft& draft) { drop_pass(draft.backend, option.key, pass); });
    }
  }
  return offer_edits(specimen, std::move(edits));
}

// Constant nodes become weights, dynamic dimensions fixed, and unused imports go.
Offer simplify_declarations(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  std::vector<Edit> edits = {drop_other_domains,
                             [](Draft& draft) { draft.model.overridable.clear(); }};
  for (const Node& node : graph.nodes) {
    const Tensor value = constant_value(node);
    if (!value || std::ranges::count(graph.outputs, node.outputs[0], &ValueInfo::name) > 0)
      continue;
    edits.emplace_back(
        [&node, value](Draft& draft) { make_weight(draft.model.graph, node.outputs[0], value); });
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Data& value = specimen.slice.inputs[i];
    if (!value.tensor || static_shape(graph.inputs[i].type)) continue;
    edits.emplace_back([&value, i](Draft& draft) {
      draft.model.graph.inputs[i].type.shape = type_of(value).shape;
      draft.forget_shapes();
    });
  }
  return offer_edits(specimen, std::move(edits));
}

// And an optional operand at the end.
Offer drop_attributes(const Specimen& specimen, Runtime& /*runtime*/) {
  if (has_branches(specimen.slice.subject->graph())) return {};
  const std::vector<Node>& nodes = specimen.slice.subject->graph().nodes;
  std::vector<Edit> edits;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& attribute : nodes[i].attributes) {
      edits.emplace_back([i, &attribute](Draft& draft) {
        draft.model.graph.nodes[i].attributes.erase(attribute.first);
        draft.forget_shapes();
      });
    }
    if (nodes[i].inputs.size() < 2) continue;
    edits.emplace_back([i](Draft& draft) {
      draft.model.graph.nodes[i].inputs.pop_back();
      draft.forget_shapes();
    });
  }
  Offer offer = offer_edits(specimen, std::move(edits));
  offer.one_by_one = true;
  return offer;
}

}  // namespace ulpine
