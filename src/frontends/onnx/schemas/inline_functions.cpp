#include "frontends/onnx/schemas/inline_functions.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/names.h"
#include "ir/subgraphs.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

Graph body_of(const Node& call, Model& model) {
  auto body = function_body(call, std::vector<Type>(call.inputs.size()), model.opsets,
                            model.functions.get());
  if (!body) throw Unsupported(fmt::format("the function of {}", describe(call)));
  model.opsets.merge(body->opsets);
  Graph& graph = body->graph;
  Renaming renaming{std::ranges::max(call.outputs) + "/"};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    renaming.outer.emplace(graph.inputs[i].name, call.inputs[i]);
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    renaming.outer.emplace(graph.outputs[i].name, call.outputs[i]);
  }
  renaming.apply(graph);
  // A body may give one of its inputs, or one value twice.
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (graph.outputs[i].name == call.outputs[i]) continue;
    graph.nodes.push_back(
        {.op = "Identity", .inputs = {graph.outputs[i].name}, .outputs = {call.outputs[i]}});
  }
  return std::move(graph);
}

Graph inlined(Graph graph, Model& model) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (is_local_function(node, model.functions.get())) {
      Graph body = inlined(body_of(node, model), model);
      std::ranges::move(body.nodes, std::back_inserter(graph.nodes));
      std::ranges::move(body.initializers, std::back_inserter(graph.initializers));
      continue;
    }
    edit_subgraphs(node, [&](Graph& body) { body = inlined(std::move(body), model); });
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace

Model without_functions(Model model) {
  if (!model.functions) return model;
  model.graph = inlined(std::move(model.graph), model);
  model.functions.reset();
  return model;
}

}  // namespace ulpine
