#include <algorithm>
#include <memory>

#include "base/error.h"
#include "frontends/onnx/schemas/functions.h"
#include "frontends/onnx/schemas/inline_functions.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "tools/reduce/shrinker.h"

// These add nodes, but such as the other shrinkers can reach.
namespace ulpine {
namespace {

bool shares_a_name(const Graph& outer, const Graph& branch) {
  const auto is_taken = [&](const std::string& name) {
    return !name.empty() && std::ranges::any_of(outer.nodes, [&](const Node& node) {
      return std::ranges::count(node.outputs, name) > 0;
    });
  };
  return std::ranges::any_of(branch.initializers, is_taken, &Initializer::name) ||
         std::ranges::any_of(branch.nodes, [&](const Node& node) {
           return std::ranges::any_of(node.outputs, is_taken);
         });
}

void replace_by_branch(Graph& graph, size_t place, const Graph& branch) {
  std::vector<Node> nodes = branch.nodes;
  const Names results = graph.nodes[place].outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].empty()) continue;
    nodes.push_back(
        {.op = "Identity", .inputs = {branch.outputs[i].name}, .outputs = {results[i]}});
  }
  const auto next = graph.nodes.erase(graph.nodes.begin() + static_cast<ptrdiff_t>(place));
  graph.nodes.insert(next, nodes.begin(), nodes.end());
  std::ranges::copy(branch.initializers, std::back_inserter(graph.initializers));
}

}  // namespace

Offer inline_functions(const Specimen& specimen, Runtime& /*runtime*/) {
  if (!specimen.slice.subject->model().functions) return {};
  try {
    const auto flat = std::make_shared<Model>(without_functions(specimen.slice.subject->model()));
    return offer_edits(specimen, {[flat](Draft& draft) { draft.model = *flat; }});
  } catch (const Unsupported&) {
    return {};
  }
}

// Only of the last node with bodies: the names of a branch might be those of a later body.
Offer take_branch(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  const auto last = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), has_subgraph);
  if (last == graph.nodes.rend() || !is_op(*last, "If")) return {};
  const size_t place = graph.nodes.rend() - last - 1;
  std::vector<const Graph*> branches = subgraphs_of(*last);
  std::erase_if(branches, [&](const Graph* branch) { return shares_a_name(graph, *branch); });
  return {.count = branches.size(),
          .without =
              [&specimen, place, branches](const Choice& chosen) {
                Draft draft(specimen.slice, specimen.backend);
                replace_by_branch(draft.model.graph, place, *branches[chosen.front()]);
                return draft;
              },
          .one_by_one = true};
}

}  // namespace ulpine
