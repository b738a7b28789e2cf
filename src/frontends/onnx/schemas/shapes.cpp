#include "frontends/onnx/schemas/shapes.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/functions.h"
#include "frontends/onnx/schemas/node_inference.h"
#include "ir/operand_ranks.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"

// ONNX's own driver for inference believes stale annotations, stops checking after an operator
// that it lacks, and copies the scope for each subgraph. This one only asks it about single nodes.
namespace ulpine {
namespace {

using Types = std::map<std::string, Type, std::less<>>;

bool is_typed(const Type& type) { return type.dtype != DType::undefined; }

bool kinds_differ(const Type& a, const Type& b) {
  return is_typed(a) && is_typed(b) &&
         (a.dtype != b.dtype || a.sequence != b.sequence || a.optional != b.optional);
}

bool shapes_differ(const Type& a, const Type& b) {
  return a.shape && b.shape && !std::ranges::equal(*a.shape, *b.shape, [](auto& x, auto& y) {
           return x.size < 0 || y.size < 0 || x.size == y.size;
         });
}

Type without_shape(Type type) {
  type.shape.reset();
  return type;
}

// Either may be at fault where the two differ, so only what they agree on is kept.
Type reconciled(Type inferred, const Type& declared) {
  if (!is_typed(inferred)) return declared;
  if (!declared.shape || kinds_differ(inferred, declared)) return inferred;
  if (!inferred.shape) inferred.shape = declared.shape;
  if (inferred.shape->size() != declared.shape->size()) return without_shape(inferred);
  for (size_t i = 0; i < declared.shape->size(); ++i) {
    Dim& dim = (*inferred.shape)[i];
    const Dim& other = (*declared.shape)[i];
    if (dim.size < 0 && dim.name.empty()) dim = other;
    if (dim.size >= 0 && other.size >= 0 && dim.size != other.size) dim = {};
  }
  return inferred;
}

struct Scope {
  const Opsets& opsets;
  const Scope* outer = nullptr;
  std::unordered_map<std::string_view, Known> values;

  const Known* find(std::string_view name) const {
    const auto found = values.find(name);
    if (found != values.end()) return &found->second;
    return outer != nullptr ? outer->find(name) : nullptr;
  }

  void define(const std::string& name, Known known) {
    if (!name.empty() && !values.emplace(name, std::move(known)).second) {
      refuse("\"{}\" is defined twice", name);
    }
  }
};

class Inference {
 public:
  // When validating, every fault is thrown, and nothing is known that ONNX's checker would not
  // know. Otherwise shapes are computed as far as they can be, and a fault leaves its outputs
  // unknown.
  Inference(const Model& model, bool validating) : model_(model), validating_(validating) {}

  // Whether an annotation was contradicted.
  bool stale() const { return stale_; }

  Trial& trial() { return trial_; }

  // Gives the graph's outputs.
  std::vector<Known> run(const Graph& graph, std::span<const Known> inputs, Scope& scope) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const auto& [name, declared] = graph.inputs[i];
      const bool given = i < inputs.size() && is_typed(inputs[i].type);
      if (given) check_declared("input", name, declared, inputs[i].type);
      scope.define(name, given ? inputs[i] : Known{declared});
    }
    for (const auto& [name, value] : graph.initializers)
      scope.define(name, {type_of(value), value});

    std::unordered_map<std::string_view, const Type*> declared;
    for (const auto& [name, type] : graph.types) declared[name] = &type;
    for (const auto& [name, type] : graph.outputs) {
      if (is_typed(type)) declared[name] = &type;
    }
    for (const Node& node : graph.nodes) {
      std::vector<Known> outputs = naming(describe(node), [&] { return visit(node, scope); });
      outputs.resize(node.outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        const std::string& name = node.outputs[i];
        if (const auto found = declared.find(name); found != declared.end()) {
          take_hint(*found->second, outputs[i].type);
        }
        if (scope.outer != nullptr && scope.outer->find(name) != nullptr) {
          refuse("\"{}\" is defined both inside and outside a subgraph", name);
        }
        scope.define(name, std::move(outputs[i]));
      }
    }
    for (const auto& [name, type] : graph.types) {
      const Known* known = scope.find(name);
      stale_ |= known && (kinds_differ(type, known->type) || shapes_differ(type, known->type));
    }
    return outputs_of(graph, scope);
  }

 private:
  void check_declared(std::string_view role, const std::string& name, const Type& declared,
                      const Type& actual) const {
    // A loop may turn an optional into its content between iterations.
    if (!validating_ || !kinds_differ({declared.dtype, {}, declared.sequence},
                                      {actual.dtype, {}, actual.sequence})) {
      return;
    }
    refuse("{} \"{}\" is declared as {}, but is {}", role, name, describe(declared),
           describe(actual));
  }

  // A declared shape may be stale, so no node is ever refused because of one.
  void take_hint(const Type& declared, Type& type) {
    if (!is_typed(type)) {
      type = without_shape(declared);
    } else if (validating_ && shapes_differ(declared, type)) {
      stale_ = true;
    }
  }

  std::vector<Known> outputs_of(const Graph& graph, const Scope& scope) const {
    std::vector<Known> outputs;
    for (const auto& [name, declared] : graph.outputs) {
      const auto found = scope.values.find(name);
      if (found != scope.values.end()) {
        check_declared("output", name, declared, found->second.type);
      } else if (validating_ && !name.empty()) {
        refuse("nothing in its graph defines the output \"{}\"", name);
      }
      outputs.push_back(found != scope.values.end() ? found->second : Known{});
    }
    return outputs;
  }

  std::vector<Known> visit(const Node& node, const Scope& scope) {
    try {
      std::vector<Known> inputs;
      for (const std::string& name : node.inputs) {
        const Known* known = scope.find(name);
        if (known == nullptr && !name.empty()) refuse("nothing defines its input \"{}\"", name);
        inputs.push_back(known != nullptr ? *known : Known{});
        if (validating_ && !scope.values.contains(name)) inputs.back().value = {};
      }
      return apply(node, inputs, scope);
    } catch (const std::runtime_error& error) {
      if (validating_) throw;
      if (trial_.failed == nullptr && &scope.opsets == &model_.opsets && scope.outer == nullptr) {
        trial_ = {.failed = &node, .cause = error.what()};
      }
      return {};
    }
  }

  std::vector<Known> apply(const Node& node, std::span<const Known> inputs, const Scope& scope) {
    const auto opset = scope.opsets.find(node.domain);
    if (opset == scope.opsets.end()) refuse("no opset is imported for \"{}\"", node.domain);
    if (is_local_function(node, model_.functions.get())) return call(node, inputs, scope);

    std::vector<const Graph*> visited;
    const SubgraphTypes subgraph_types = [&](const Graph& graph, std::span<const Type> types) {
      visited.push_back(&graph);
      std::vector<Type> given(types.begin(), types.end());
      // A Loop's body has its condition at the rank that it declares.
      if (is_op(node, "Loop") && given.size() > 1) given[1].shape.reset();
      return run_subgraph(graph, given, scope);
    };
    std::vector<Known> outputs;
    if (verify_node(node, opset->second) && has_input_types(node, inputs)) {
      // A subgraph may hold a branch that never runs at these ranks.
      if (scope.outer == nullptr) require_ranks(node, inputs);
      outputs = infer_node(node, opset->second, inputs, subgraph_types);
      if (outputs.empty()) return call(node, inputs, scope);
      Known& first = outputs.front();
      first.value = constant_value(node);
      if (!first.value && !validating_)
        first.value = fold_shape_arithmetic(node, inputs, first.type);
    }
    for (const Graph* graph : subgraphs_of(node)) {
      if (std::ranges::count(visited, graph) == 0) run_subgraph(*graph, {}, scope);
    }
    return outputs;
  }

  static void require_ranks(const Node& node, std::span<const Known> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Type& type = inputs[i].type;
      if (!type.shape || type.sequence) continue;
      Shape shape;
      for (const Dim& dim : *type.shape) shape.push_back(dim.size);
      require_rank(node, i, shape);
    }
  }

  static bool has_input_types(const Node& node, std::span<const Known> inputs) {
    return std::ranges::equal(node.inputs, inputs, [](const std::string& name, const Known& input) {
      return name.empty() || is_typed(input.type);
    });
  }

  std::vector<Type> run_subgraph(const Graph& graph, std::span<const Type> types,
                                 const Scope& outer) {
    std::vector<Known> inputs;
    for (const Type& type : types) inputs.push_back({type});
    Scope scope{outer.opsets, &outer};
    std::vector<Type> outputs;
    for (Known& output : run(graph, inputs, scope)) outputs.push_back(std::move(output.type));
    return outputs;
  }

  std::vector<Known> call(const Node& node, std::span<const Known> inputs, const Scope& caller) {
    std::vector<Type> types;
    for (const Known& input : inputs) types.push_back(input.type);
    const auto body = function_body(node, types, caller.opsets, model_.functions.get());
    if (!body) return {};
    Scope scope{body->opsets};
    return run(body->graph, inputs, scope);
  }

  const Model& model_;
  bool validating_;
  bool stale_ = false;
  Trial trial_;
};

Types collect_types(const Graph& graph, const Scope& scope, bool trust_declared) {
  Types types;
  for (const auto& [name, known] : scope.values) {
    if (!is_typed(known.type)) continue;
    const auto declared = graph.types.find(name);
    const bool use = trust_declared && declared != graph.types.end() && !static_shape(known.type);
    types.emplace(name, use ? reconciled(known.type, declared->second) : known.type);
  }
  return types;
}

void check_interface(const Model& model, const Scope& scope) {
  for (const auto& [name, type] : model.graph.inputs) {
    if (!is_typed(type)) refuse("input \"{}\" has no type", name);
  }
  for (const auto& [name, declared] : model.overridable) {
    const Type& actual = scope.find(name)->type;
    if (!kinds_differ(declared, actual) && !shapes_differ(declared, actual)) continue;
    refuse("input \"{}\" is declared as {}, but its initializer is {}", name, describe(declared),
           describe(actual));
  }
}

}  // namespace

Trial try_inputs(const Model& model, std::span<const Known> inputs) {
  Scope scope{model.opsets};
  Inference inference(model, false);
  inference.run(model.graph, inputs, scope);
  inference.trial().types = collect_types(model.graph, scope, true);
  return std::move(inference.trial());
}

Types infer_types(const Model& model, std::span<const Data> inputs) {
  std::vector<Known> known;
  for (size_t i = 0; i < inputs.size() && i < model.graph.inputs.size(); ++i) {
    const Type& declared = model.graph.inputs[i].type;
    const bool plain = inputs[i].kind == Data::Kind::tensor && !declared.optional;
    known.push_back(plain ? Known{type_of(inputs[i]), inputs[i].tensor} : Known{declared});
  }
  return try_inputs(model, known).types;
}

bool validate_model(Model& model) {
  Graph& graph = model.graph;
  if (graph.outputs.empty()) refuse("it has no outputs");
  Scope scope{model.opsets};
  Inference inference(model, true);
  const std::vector<Known> outputs = inference.run(graph, {}, scope);
  check_interface(model, scope);

  bool changed = inference.stale();
  graph.types = collect_types(graph, scope, !changed);
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto& [name, declared] = graph.outputs[i];
    const Type merged = reconciled(outputs[i].type, declared);
    if (is_typed(merged)) graph.types[name] = merged;
    if (is_typed(declared) && !shapes_differ(declared, outputs[i].type)) continue;
    declared = merged;
    changed |= is_typed(merged);
  }
  return changed;
}

}  // namespace ulpine
