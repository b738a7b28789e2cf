#include "frontends/onnx/old_opsets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/limits.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"

// ONNX's own converter misplaces operands that broadcast along an axis, leaves PRelu's slopes on
// the last axis, and lacks most other operators that changed.
namespace ulpine {
namespace {

using Types = std::map<std::string, Type, std::less<>>;

[[noreturn]] void cannot_convert(const Node& node, std::string_view why) {
  throw Unsupported(
      fmt::format("{} cannot be converted to opset {}: {}", describe(node), kOldestOpset, why));
}

template <typename T>
std::optional<T> take_attribute(Node& node, const std::string& name) {
  const T* found = node.find<T>(name);
  std::optional<T> value = found != nullptr ? std::optional(*found) : std::nullopt;
  node.attributes.erase(name);
  return value;
}

// Calls `change` on the graph, then on a copy of each subgraph, which takes its place.
void change_graphs(Graph& graph, const std::function<void(Graph&)>& change) {
  change(graph);
  for (Node& node : graph.nodes) {
    edit_subgraphs(node, [&](Graph& subgraph) { change_graphs(subgraph, change); });
  }
}

// The axis of the first operand at which the second one starts, unless both end together.
std::optional<int64_t> first_shared_axis(const Node& node) {
  if (!node.domain.empty()) return {};
  if (node.op == "PRelu") return 1;
  const int64_t* axis = node.find<int64_t>("axis");
  const int64_t* broadcast = node.find<int64_t>("broadcast");
  if (axis == nullptr || *axis < 0 || broadcast == nullptr || *broadcast == 0) return {};
  return *axis;
}

// How many axes of size 1 the second operand needs at its end to broadcast as in numpy.
int64_t missing_axes(const Node& node, const Types& types) {
  const std::optional<int64_t> axis = first_shared_axis(node);
  if (!axis) return 0;
  const auto shape_of = [&](size_t operand) -> const std::vector<Dim>& {
    const auto found = types.find(node.inputs[operand]);
    if (found == types.end() || !found->second.shape) {
      cannot_convert(node, "the rank of an operand is unknown");
    }
    return *found->second.shape;
  };
  const std::vector<Dim>& second = shape_of(1);
  if (std::ranges::all_of(second, [](const Dim& dim) { return dim.size == 1; })) return 0;
  if (node.op == "PRelu" && second.size() != 1) return 0;
  const std::vector<Dim>& first = shape_of(0);
  const int64_t missing = std::ssize(first) - std::ssize(second) - *axis;
  if (node.op != "PRelu") {
    if (missing < 0) refuse("{}: its operands do not fit at axis {}", describe(node), *axis);
    return missing;
  }
  // Slopes that cannot be those of the channels were written for the later rule.
  if (missing <= 0) return 0;
  return first[1].size >= 0 && second[0].size >= 0 && first[1].size != second[0].size ? 0 : missing;
}

void drop_broadcast_attributes(Node& node) {
  const bool by_element = is_kind(node, OpKind::pointwise) || is_kind(node, OpKind::comparison);
  if (!node.domain.empty() || !by_element) return;
  node.attributes.erase("broadcast");
  node.attributes.erase("axis");
}

int64_t type_code(const Node& node, std::string_view name) {
  // In the order of ONNX's codes, from 1.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16",
       "DOUBLE", "UINT32", "UINT64"});
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) refuse("{}: \"{}\" is not a type", describe(node), name);
  return found - kNames.begin() + 1;
}

class Converter {
 public:
  explicit Converter(Model& model) : model_(model), opset_(model.opsets.at("")) {
    change_graphs(model.graph, [&](Graph& graph) {
      for (const ValueInfo& input : graph.inputs) names_.insert(input.name);
      for (const Initializer& weight : graph.initializers) names_.insert(weight.name);
      for (const Node& node : graph.nodes) names_.insert(node.outputs.begin(), node.outputs.end());
    });
  }

  void run() {
    model_.opsets[""] = kOldestOpset;
    change_graphs(model_.graph, [&](Graph& graph) {
      for (Node& node : graph.nodes) {
        if (node.domain.empty()) restate(node, graph);
      }
    });
    Types types = infer_ranks();
    change_graphs(model_.graph, [&](Graph& graph) {
      types.insert(graph.types.begin(), graph.types.end());
      for (const auto& [name, type] : graph.inputs) types.emplace(name, type);
      for (const auto& [name, value] : graph.initializers) types.emplace(name, type_of(value));
      align_operands(graph, types);
    });
  }

 private:
  std::string fresh_name(std::string name) {
    while (!names_.insert(name).second) name += '_';
    return name;
  }

  // All that does not depend on shapes.
  void restate(Node& node, Graph& graph) {
    const std::string& op = node.op;
    node.attributes.erase("consumed_inputs");
    node.attributes.erase("output_sequence");
    if (op == "Gemm") node.attributes.erase("broadcast");
    if (take_attribute<int64_t>(node, "is_test") == 0) cannot_convert(node, "it is set to train");
    if (op == "Concat") node.attributes.try_emplace("axis", int64_t{1});
    if (op == "Selu" && opset_ < 6) {
      node.attributes.try_emplace("alpha", 1.6732F);
      node.attributes.try_emplace("gamma", 1.0507F);
    }
    if (op == "Cast" && opset_ < 6) {
      node.attributes["to"] = type_code(node, *node.find<std::string>("to"));
    }
    if (op == "Reshape" && opset_ < 5) {
      const Shape shape = take_attribute<Shape>(node, "shape").value_or(Shape());
      node.inputs.push_back(fresh_name(node.label() + "_shape"));
      graph.initializers.push_back(
          {node.inputs.back(), Tensor::from_integers(DType::i64, {std::ssize(shape)}, shape)});
    }
    if (op == "Upsample") {
      node.attributes["scales"] =
          std::vector{1.0F, 1.0F, *take_attribute<float>(node, "height_scale"),
                      *take_attribute<float>(node, "width_scale")};
      const auto* mode = node.find<std::string>("mode");
      if (mode != nullptr && *mode == "bilinear") node.attributes["mode"] = std::string("linear");
    }
    if (const auto* p = node.find<float>("p")) {
      if (!(*p == std::trunc(*p) && std::abs(*p) < 0x1p31F)) cannot_convert(node, "p is not whole");
      node.attributes["p"] = static_cast<int64_t>(*p);
    }
    if ((op == "Pad" && opset_ < 2) || (op == "Tile" && opset_ < 6) ||
        (op == "Split" && node.inputs.size() > 1)) {
      cannot_convert(node, "its first definition is unclear");
    }
  }

  // A result has the shape of the first operand, so that one can stand in for the second.
  Types infer_ranks() const {
    Model outline = model_;
    change_graphs(outline.graph, [](Graph& graph) {
      for (Node& node : graph.nodes) {
        if (first_shared_axis(node)) node.inputs[1] = node.inputs[0];
        drop_broadcast_attributes(node);
      }
    });
    return infer_types(outline, {});
  }

  void align_operands(Graph& graph, const Types& types) {
    for (Node& node : std::exchange(graph.nodes, {})) {
      if (Shape axes(missing_axes(node, types)); !axes.empty()) {
        std::iota(axes.begin(), axes.end(), std::ssize(*types.at(node.inputs[1]).shape));
        const std::string aligned = fresh_name(node.inputs[1] + "_aligned");
        graph.nodes.push_back({.op = "Unsqueeze",
                               .inputs = {std::exchange(node.inputs[1], aligned)},
                               .outputs = {aligned},
                               .attributes = {{"axes", axes}},
                               .index = node.index});
      }
      drop_broadcast_attributes(node);
      graph.nodes.push_back(std::move(node));
    }
  }

  Model& model_;
  int64_t opset_;
  std::set<std::string> names_;
};

}  // namespace

void convert_old_opset(Model& model) {
  Converter(model).run();
  validate_model(model);
}

}  // namespace ulpine
