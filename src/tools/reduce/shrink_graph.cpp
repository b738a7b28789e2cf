#include <algorithm>
#include <memory>
#include <set>

#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "tools/bisect/reference_values.h"
#include "tools/reduce/shrinker.h"

namespace ulpine {
namespace {

struct Cutter {
  Cutter(const Slice& slice, Runtime& runtime)
      : slicer(*slice.subject), values(slicer, slice.inputs, runtime) {}

  Slicer slicer;
  ReferenceValues values;
};

bool alike(const Graph& graph, const std::string& a, const std::string& b) {
  const auto first = graph.types.find(a);
  const auto second = graph.types.find(b);
  return first != graph.types.end() && second != graph.types.end() &&
         describe(first->second) == describe(second->second);
}

// Those that read the node's result read its operand instead.
void bypass(Graph& graph, const std::string& result, size_t operand) {
  const auto node = std::ranges::find(graph.nodes, Names{result}, &Node::outputs);
  if (node == graph.nodes.end()) return;
  const std::string source = node->inputs[operand];
  graph.nodes.erase(node);
  for (Node& reader : graph.nodes) std::ranges::replace(reader.inputs, result, source);
}

void drop_dead_nodes_of(Graph& body) {
  std::set<std::string> needed;
  for (const ValueInfo& output : body.outputs) needed.insert(output.name);
  for (auto node = body.nodes.end(); node != body.nodes.begin();) {
    --node;
    if (std::ranges::none_of(node->outputs, [&](const auto& x) { return needed.contains(x); })) {
      node = body.nodes.erase(node);
      continue;
    }
    needed.insert(node->inputs.begin(), node->inputs.end());
    for (std::string& name : captured_names(*node)) needed.insert(std::move(name));
  }
  std::erase_if(body.initializers, [&](const auto& x) { return !needed.contains(x.name); });
}

// A body must make each of its outputs itself.
void bypass_in_body(Graph& body, const std::string& result, size_t operand) {
  const auto node = std::ranges::find(body.nodes, Names{result}, &Node::outputs);
  if (node == body.nodes.end() || operand >= node->inputs.size()) return;
  if (std::ranges::count(body.outputs, result, &ValueInfo::name) == 0) {
    bypass(body, result, operand);
  } else {
    *node = {.op = "Identity", .inputs = {node->inputs[operand]}, .outputs = {result}};
  }
  drop_dead_nodes_of(body);
}

// Validation refuses this if that output is read, or is carried from trip to trip.
void drop_last_output(Node& loop) {
  loop.outputs.pop_back();
  for (const char* list : {"scan_output_axes", "scan_output_directions"})
    loop.attributes.erase(list);
  edit_subgraphs(loop, [](Graph& body) {
    body.outputs.pop_back();
    drop_dead_nodes_of(body);
  });
}

}  // namespace

Offer cut_nodes(const Specimen& specimen, Runtime& runtime) {
  const auto cutter = std::make_shared<Cutter>(specimen.slice, runtime);
  return {specimen.slice.subject->graph().nodes.size(), [&specimen, cutter](const Choice& nodes) {
            return Draft(cutter->values.cut(subtract(cutter->slicer.all(), nodes)),
                         specimen.backend);
          }};
}

Offer drop_outputs(const Specimen& specimen, Runtime& /*runtime*/) {
  const std::vector<ValueInfo>& outputs = specimen.slice.subject->graph().outputs;
  return {outputs.size(), [&](const Choice& dropped) {
            Draft draft(specimen.slice, specimen.backend);
            std::vector<ValueInfo>& kept = draft.model.graph.outputs;
            kept.clear();
            for (size_t i = 0; i < outputs.size(); ++i) {
              if (!std::ranges::binary_search(dropped, i)) kept.push_back(outputs[i]);
            }
            draft.drop_dead_nodes();
            return draft;
          }};
}

// For a node in the midst of those that matter, where a cut would part them.
Offer bypass_nodes(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  std::vector<Edit> edits;
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() != 1) continue;
    const std::string& result = node.outputs[0];
    if (std::ranges::count(graph.outputs, result, &ValueInfo::name) > 0) continue;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (!alike(graph, node.inputs[operand], result)) continue;
      edits.emplace_back(
          [&result, operand](Draft& draft) { bypass(draft.model.graph, result, operand); });
    }
  }
  return offer_edits(specimen, std::move(edits));
}

Offer shrink_loop_bodies(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  if (has_branches(graph)) return {};
  std::vector<Edit> edits;
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    const Node& loop = graph.nodes[place];
    if (!is_plain_loop(loop)) continue;
    if (loop.outputs.size() > 1)
      edits.emplace_back(
          [place](Draft& draft) { drop_last_output(draft.model.graph.nodes[place]); });
    for (const Node& node : subgraphs_of(loop).front()->nodes) {
      for (size_t operand = 0; node.outputs.size() == 1 && operand < node.inputs.size();
           ++operand) {
        edits.emplace_back([place, &node, operand](Draft& draft) {
          edit_subgraphs(draft.model.graph.nodes[place],
                         [&](Graph& body) { bypass_in_body(body, node.outputs[0], operand); });
        });
      }
    }
  }
  Offer offer = offer_edits(specimen, std::move(edits));
  offer.one_by_one = true;
  return offer;
}

}  // namespace ulpine
