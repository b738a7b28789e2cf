#include "emit/plan.h"

#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/operator_table.h"

namespace ulpine::emitter {
namespace {

constexpr int kDeepestFunction = 64;

using Scope = std::unordered_map<std::string, const Variable*>;

// Empty for strings.
Tensor constant_value(const Node& node) {
  const auto length = [](const auto& list) { return Shape{static_cast<int64_t>(list.size())}; };
  if (const auto* value = node.find<Tensor>("value")) return *value;
  if (const auto* value = node.find<Tensor>("sparse_value")) return *value;
  if (const auto* value = node.find<int64_t>("value_int")) {
    return Tensor::from_integers(DType::i64, {}, {value, 1});
  }
  if (const auto* list = node.find<std::vector<int64_t>>("value_ints")) {
    return Tensor::from_integers(DType::i64, length(*list), *list);
  }
  if (const auto* value = node.find<float>("value_float")) {
    return Tensor::from_doubles(DType::f32, {}, std::vector<double>{*value});
  }
  if (const auto* list = node.find<std::vector<float>>("value_floats")) {
    return Tensor::from_doubles(DType::f32, length(*list),
                                std::vector<double>(list->begin(), list->end()));
  }
  return {};
}

class Planner {
 public:
  Planner(const Model& model, const Table& table) : model_(model), table_(table) {}

  Plan run() {
    Scope scope;
    for (const ValueInfo& input : model_.graph.inputs) {
      if (input.type.sequence || input.type.optional) {
        throw Unsupported(fmt::format("the {} dialect lacks sequences and optionals (input {})",
                                      table_.name, string_literal(input.name)));
      }
      plan_.inputs.push_back(define(scope, {input.name, input.type.dtype}));
    }
    plan_.outputs = add_graph(model_.graph, model_.opsets, scope, 0);
    return std::move(plan_);
  }

 private:
  const Variable* define(Scope& scope, Variable variable) {
    if (variable.name.empty()) return nullptr;
    const Variable& kept = plan_.variables.emplace_back(std::move(variable));
    return scope[kept.name] = &kept;
  }

  static const Variable* look_up(const Scope& scope, const std::string& name) {
    if (name.empty()) return nullptr;
    const auto found = scope.find(name);
    if (found == scope.end()) refuse("nothing in the model computes {}", string_literal(name));
    return found->second;
  }

  std::vector<const Variable*> add_graph(const Graph& graph, const Opsets& opsets, Scope& scope,
                                         int depth) {
    for (const auto& [name, value] : graph.initializers)
      define(scope, {name, value.dtype(), value});
    for (const Node& node : graph.nodes) add_node(graph, node, opsets, scope, depth);
    std::vector<const Variable*> outputs;
    outputs.reserve(graph.outputs.size());
    for (const ValueInfo& output : graph.outputs) outputs.push_back(look_up(scope, output.name));
    return outputs;
  }

  // Later opsets gave these a meaning where the frameworks have none, or another.
  static bool has_outgrown_rows(const Graph& graph, const Node& node, int64_t opset) {
    if (is_op(node, "BitShift")) return opset >= 28;
    if (const auto* reduction = node.find<std::string>("reduction");
        reduction != nullptr && facts_of(node).has(kScatters)) {
      return *reduction == "mean";
    }
    if (!is_op(node, "Gemm") || opset < 29) return false;
    const auto a = graph.types.find(node.inputs.front());
    return a == graph.types.end() || !a->second.shape || a->second.shape->size() != 2;
  }

  void add_node(const Graph& graph, const Node& node, const Opsets& opsets, Scope& scope,
                int depth) {
    if (is_op(node, "Constant")) {
      const Tensor value = constant_value(node);
      if (!value) refuse_node(table_, node, "of this kind");
      define(scope, {node.outputs.front(), value.dtype(), value});
      return;
    }
    std::vector<const Variable*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(look_up(scope, name));
    const auto opset = opsets.find(node.domain);
    if (opset != opsets.end() && has_outgrown_rows(graph, node, opset->second))
      refuse_node(table_, node, fmt::format("as opset {} has it", opset->second));
    std::optional<Call> call =
        translate(table_, node, opset == opsets.end() ? 0 : opset->second, inputs);
    if (depth == 0 && (!call || call->composed)) plan_.composed.insert(node.op);
    if (!call) return expand(graph, node, opsets, inputs, scope, depth);
    Step step{std::move(*call)};
    for (size_t i = 0; i < step.call.result_types.size(); ++i) {
      const std::string name = i < node.outputs.size() ? node.outputs[i] : "";
      step.results.push_back(define(scope, {name, step.call.result_types[i]}));
    }
    plan_.steps.push_back(std::move(step));
  }

  void expand(const Graph& graph, const Node& node, const Opsets& opsets,
              const std::vector<const Variable*>& inputs, Scope& scope, int depth) {
    if (depth == kDeepestFunction) refuse_node(table_, node, "nested this deeply");
    std::vector<Type> types(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr) continue;
      const auto known = graph.types.find(node.inputs[i]);
      if (known != graph.types.end()) types[i] = known->second;
      types[i].dtype = inputs[i]->dtype;
    }
    const auto body = function_body(node, types, opsets, model_.functions.get());
    if (!body) refuse_node(table_, node, "");
    Scope inner;
    for (size_t i = 0; i < inputs.size(); ++i) inner[body->graph.inputs[i].name] = inputs[i];
    const auto outputs = add_graph(body->graph, body->opsets, inner, depth + 1);
    for (size_t i = 0; i < node.outputs.size(); ++i) scope[node.outputs[i]] = outputs[i];
  }

  const Model& model_;
  const Table& table_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Model& model, const Table& table) { return Planner(model, table).run(); }

}  // namespace ulpine::emitter
