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

// What the first trip of a Loop or a Scan computes, from the values around it.
Graph first_trip(const Node& node) {
  Graph body = *subgraphs_of(node).front();
  const bool is_loop = is_op(node, "Loop");
  const int64_t* scanned = node.find<int64_t>("num_scan_inputs");
  const auto* axes = node.find<std::vector<int64_t>>("scan_input_axes");
  const int64_t carried = std::ssize(body.inputs) - (scanned != nullptr ? *scanned : 0);
  std::vector<Node> openings;
  for (int64_t i = 0; i < std::ssize(body.inputs); ++i) {
    const std::string& name = body.inputs[i].name;
    if (is_loop && i < 2) {
      body.initializers.push_back(
          {name, Tensor::from_doubles(i == 0 ? DType::i64 : DType::boolean, {},
                                      std::vector{static_cast<double>(i)})});
    } else if (i < carried) {
      openings.push_back({.op = "Identity", .inputs = {node.inputs.at(i)}, .outputs = {name}});
    } else {
      body.initializers.push_back({name + "_index", Tensor::zeros(DType::i64, {})});
      openings.push_back({.op = "Gather",
                          .inputs = {node.inputs.at(i), name + "_index"},
                          .outputs = {name},
                          .attributes = {{"axis", axes != nullptr ? axes->at(i - carried) : 0}}});
    }
  }
  body.nodes.insert(body.nodes.begin(), openings.begin(), openings.end());
  if (is_loop) body.outputs.erase(body.outputs.begin());
  return body;
}

// Only the last is opened: the names of its body might be those of a later one.
std::optional<size_t> last_with_body(const Graph& graph) {
  const auto last = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), has_subgraph);
  return last == graph.nodes.rend() ? std::nullopt : std::optional(graph.nodes.rend() - last - 1);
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

Offer take_branch(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  const size_t place = last_with_body(graph).value_or(graph.nodes.size());
  if (place == graph.nodes.size() || !is_op(graph.nodes[place], "If")) return {};
  std::vector<const Graph*> branches = subgraphs_of(graph.nodes[place]);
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

Offer unwrap_loop(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  const std::optional<size_t> place = last_with_body(graph);
  if (!place || !is_plain_loop(graph.nodes[*place])) return {};
  const auto trip = std::make_shared<Graph>(first_trip(graph.nodes[*place]));
  if (shares_a_name(graph, *trip)) return {};
  return offer_edits(specimen, {[trip, at = *place](Draft& draft) {
                       replace_by_branch(draft.model.graph, at, *trip);
                       draft.drop_dead_nodes();
                       draft.forget_shapes();
                     }});
}

}  // namespace ulpine
