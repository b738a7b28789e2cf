#include "tools/reduce/specimen.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/error.h"
#include "base/random.h"
#include "frontends/onnx/schemas/shapes.h"
#include "inputs/dimension_clashes.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "judge/fallback.h"
#include "reference/reference.h"
#include "tools/generate/soundness.h"

namespace ulpine {
namespace {

struct Hasher {
  uint64_t hash = 0;

  void operator()(std::string_view text) { hash = mix(hash, std::hash<std::string_view>()(text)); }
  void operator()(const Tensor& tensor) {
    (*this)(describe(tensor));
    (*this)(std::string_view(tensor.data<char>(), tensor.byte_size()));
  }
};

bool is_finite(const Data& value) {
  return std::ranges::all_of(tensors_in(value), [](const Tensor& tensor) {
    return std::ranges::all_of(tensor.to_doubles(), [](double x) { return std::isfinite(x); });
  });
}

void complete(Type& type, const Data& value) {
  const Type actual = type_of(value);
  if (type.dtype == DType::undefined) type = actual;
  if (!type.shape) type.shape = actual.shape;
}

// Ranks stay, as backends need them; so do sizes of 1, as that of a loop's counter.
void loosen(Type& type) {
  if (!type.shape) return;
  for (Dim& dim : *type.shape) {
    if (dim.size != 1) dim = {};
  }
}

void loosen_bodies(Graph& graph) {
  for (Node& node : graph.nodes) {
    edit_subgraphs(node, [](Graph& body) {
      body.types.clear();
      for (ValueInfo& input : body.inputs) loosen(input.type);
      for (ValueInfo& output : body.outputs) loosen(output.type);
      loosen_bodies(body);
    });
  }
}

// A body declares the ranks of what it is given, and an edit outside it may have changed those.
bool suits_bodies(const Graph& graph, const std::string& name, const Tensor& value) {
  for (const Node& node : graph.nodes) {
    const auto* body = node.find<std::shared_ptr<const Graph>>("body");
    if (body == nullptr || (*body)->inputs.size() != node.inputs.size()) continue;
    const int64_t* scanned = node.find<int64_t>("num_scan_inputs");
    const int64_t carried = std::ssize(node.inputs) - (scanned != nullptr ? *scanned : 0);
    for (int64_t i = is_op(node, "Loop") ? 2 : 0; i < std::ssize(node.inputs); ++i) {
      const auto& declared = (*body)->inputs[i].type.shape;
      if (node.inputs[i] == name && declared &&
          std::ssize(*declared) != value.rank() - (i < carried ? 0 : 1)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool has_branches(const Graph& graph) {
  return any_node(graph, [](const Node& node) { return is_op(node, "If"); });
}

bool is_plain_loop(const Node& node) {
  return (is_op(node, "Loop") || is_op(node, "Scan")) &&
         subgraphs_of(node).front()->inputs.size() == node.inputs.size();
}

Draft::Draft(const Slice& slice, BackendSpec spec)
    : origin(slice.subject), model(origin->model()), backend(std::move(spec)) {
  for (size_t i = 0; i < slice.inputs.size(); ++i) {
    inputs[model.graph.inputs[i].name] = slice.inputs[i];
  }
}

Tensor* Draft::tensor(const std::string& name) {
  if (const auto input = inputs.find(name); input != inputs.end()) {
    return input->second.tensor ? &input->second.tensor : nullptr;
  }
  const auto weight = std::ranges::find(model.graph.initializers, name, &Initializer::name);
  return weight != model.graph.initializers.end() ? &weight->value : nullptr;
}

void Draft::drop_unused() {
  Graph& graph = model.graph;
  std::unordered_set<std::string> used;
  for (const ValueInfo& output : graph.outputs) used.insert(output.name);
  for (const Node& node : graph.nodes) {
    used.insert(node.inputs.begin(), node.inputs.end());
    for (std::string& name : captured_names(node)) used.insert(std::move(name));
  }
  const auto unused = [&](const auto& value) { return !used.contains(value.name); };
  std::erase_if(graph.inputs, unused);
  std::erase_if(graph.initializers, unused);
  std::erase_if(model.overridable, unused);
  std::erase_if(inputs, [&](const auto& input) { return !used.contains(input.first); });
}

void Draft::drop_dead_nodes() {
  Names outputs;
  for (const ValueInfo& output : model.graph.outputs) outputs.push_back(output.name);
  std::vector<Node> live;
  for (const size_t node : Dataflow(model).ancestors(outputs))
    live.push_back(model.graph.nodes[node]);
  model.graph.nodes = std::move(live);
}

void Draft::forget_shapes() {
  for (auto& [name, type] : model.graph.types) type.shape.reset();
  for (auto& [name, type] : model.graph.outputs) type = {};
  loosen_bodies(model.graph);
}

// Edits take attributes away and change none, so their names tell them apart.
uint64_t fingerprint(const Draft& draft) {
  const Graph& graph = draft.model.graph;
  Hasher add;
  add(fmt::format("{} {} {} {}", to_string(draft.backend), draft.model.opsets.size(),
                  draft.model.overridable.size(), draft.model.functions != nullptr));
  for (const auto& [name, type] : graph.inputs) {
    add(name + describe(type));
    for (const Tensor& tensor : tensors_in(draft.inputs.at(name))) add(tensor);
  }
  for (const auto& [name, value] : graph.initializers) {
    add(name);
    add(value);
  }
  visit_nodes(graph, [&](const Node& node) {
    add(node.op);
    for (const std::string& name : node.inputs) add(name);
    for (const std::string& name : node.outputs) add(name);
    for (const auto& [name, value] : node.attributes) add(name);
  });
  for (const ValueInfo& output : graph.outputs) add(output.name);
  return add.hash;
}

std::optional<Specimen> finish(Draft draft, Runtime& runtime) {
  Graph& graph = draft.model.graph;
  std::vector<Data> inputs;
  inputs.reserve(graph.inputs.size());
  for (const ValueInfo& input : graph.inputs) inputs.push_back(draft.inputs.at(input.name));
  bool sound = true;
  const auto see_operand = [&](const std::string& name, const Tensor& value) {
    sound = sound && (!value || is_sound_operand(graph, name, value));
  };
  // A shape that is declared and untrue would be our fault, whatever a backend made of it.
  const auto require_declared = [&](const std::string& name, const Data& value) {
    see_operand(name, value.tensor);
    if (value.tensor && !suits_bodies(graph, name, value.tensor)) {
      refuse("\"{}\" does not have the rank that a body declares", name);
    }
    const auto type = graph.types.find(name);
    if (type != graph.types.end() && value.tensor && !fits(value.tensor.shape(), type->second)) {
      refuse("\"{}\" does not have its declared shape", name);
    }
  };
  std::vector<Data> outputs;
  try {
    validate_model(draft.model);
    outputs = run_reference(draft.model, inputs, runtime_fallback(runtime.pool()), require_declared)
                  .outputs;
  } catch (const InputError&) {
    return {};
  } catch (const Unsupported&) {
    return {};
  }
  for (size_t i = 0; i < outputs.size(); ++i) complete(graph.outputs[i].type, outputs[i]);
  for (const auto& [name, value] : graph.initializers) see_operand(name, value);
  for (const auto& [name, value] : draft.inputs) see_operand(name, value.tensor);
  sound = sound && has_sound_nodes(graph);
  try {
    SubjectPtr subject = draft.origin->changed_to(std::move(draft.model));
    // An edit may give one name two lengths, which a runtime may refuse.
    if (find_clash(*subject, inputs)) subject = without_dimension_names(*subject);
    return Specimen{{std::move(subject), std::move(inputs)},
                    std::move(draft.backend),
                    std::ranges::all_of(outputs, is_finite),
                    sound};
  } catch (const Unsupported&) {
    return {};
  }
}

}  // namespace ulpine
