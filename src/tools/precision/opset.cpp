#include "tools/precision/opset.h"

#include <algorithm>

#include "base/error.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine::precision {
namespace {

// All other changes between these opsets leave an old node either as it was, or invalid.
bool may_change_meaning(const Node& node) {
  return facts_of(node).has(kRedefined) || has_subgraph(node);
}

void move_to_operand(Node& node, const char* name, Graph& graph) {
  const auto* list = node.find<std::vector<int64_t>>(name);
  if (list == nullptr) return;
  node.inputs.push_back(fmt::format("{}/{}", node.outputs.front(), name));
  graph.initializers.push_back(
      {node.inputs.back(), Tensor::from_integers(DType::i64, {std::ssize(*list)}, *list)});
  node.attributes.erase(name);
}

// Before opset 13 it works on all the axes from `axis` on, as one.
void add_old_softmax(Node node, Graph& graph) {
  const int64_t axis = node.find<int64_t>("axis") != nullptr ? *node.find<int64_t>("axis") : 1;
  const std::string x = node.inputs.front();
  const std::string y = node.outputs.front();
  node.attributes["axis"] = int64_t{-1};
  const auto type = graph.types.find(x);
  if (axis == -1 || (type != graph.types.end() && type->second.shape &&
                     std::ssize(*type->second.shape) == axis + 1)) {
    graph.nodes.push_back(std::move(node));
    return;
  }
  node.name = std::string(node.label());
  node.inputs = {y + "/rows"};
  node.outputs = {y + "/flat"};
  graph.nodes.insert(
      graph.nodes.end(),
      {{.op = "Flatten",
        .inputs = {x},
        .outputs = node.inputs,
        .attributes = {{"axis", axis}},
        .index = node.index},
       node,
       {.op = "Shape", .inputs = {x}, .outputs = {y + "/shape"}, .index = node.index},
       {.name = y + "/unflatten",
        .op = "Reshape",
        .inputs = {y + "/flat", y + "/shape"},
        .outputs = {y},
        .index = node.index}});
}

}  // namespace

void raise_opset(Model& model, int64_t wanted) {
  constexpr int64_t kOldest = 11;
  const int64_t own = model.opsets.contains("") ? model.opsets.at("") : wanted;
  if (own < kOldest || own >= wanted || model.functions ||
      std::ranges::any_of(model.graph.nodes, may_change_meaning))
    return;
  const auto passes = [&](int64_t opset) { return own < opset && opset <= wanted; };
  Model raised = model;
  raised.opsets[""] = wanted;
  Graph& graph = raised.graph;
  graph.nodes.clear();
  for (Node node : model.graph.nodes) {
    if (is_op(node, "Dropout")) node.attributes.erase("ratio");
    if (passes(facts_of(node).operands.axes_since)) move_to_operand(node, "axes", graph);
    if (passes(13) && is_op(node, "Split")) move_to_operand(node, "split", graph);
    if (passes(18) && is_op(node, "Split") && node.inputs.size() == 1)
      node.attributes["num_outputs"] = std::ssize(node.outputs);
    if (passes(13) && is_kind(node, OpKind::softmax)) {
      add_old_softmax(std::move(node), graph);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  try {
    validate_model(raised);
  } catch (const InputError&) {
    return;
  }
  model = std::move(raised);
}

}  // namespace ulpine::precision
