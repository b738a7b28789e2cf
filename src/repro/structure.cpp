#include "repro/structure.h"

#include <algorithm>
#include <ranges>

namespace ulpine::repro {
namespace {

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, op) != 0;
}

bool decides_structure(const Node& node, size_t operand) {
  const std::string& op = node.op;
  if (is_one_of(op, {"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "If",
                     "MelWeightMatrix", "Range"})) {
    return true;
  }
  if (op == "Loop") return operand < 2;
  if (op == "Pad" || op == "STFT") return operand == 1 || operand == 3;
  if (op == "MaxUnpool") return operand == 2;
  return operand > 0 && (op.starts_with("Reduce") ||
                         is_one_of(op, {"AffineGrid", "CenterCropPad", "Col2Im", "CumProd",
                                        "CumSum", "DFT", "Expand", "OneHot", "Reshape", "Resize",
                                        "Slice", "Split", "SplitToSequence", "Squeeze", "Tile",
                                        "TopK", "Trilu", "Unsqueeze", "Upsample"}));
}

// What exporters compute shapes with. A count that comes through anything else is data.
bool is_shape_arithmetic(std::string_view op) {
  return is_one_of(
      op, {"Abs",      "Add",     "And",    "Cast",       "Ceil",      "Clip",      "Concat",
           "Div",      "Equal",   "Expand", "Flatten",    "Floor",     "Gather",    "Greater",
           "Identity", "Less",    "Max",    "Min",        "Mod",       "Mul",       "Neg",
           "Not",      "Or",      "Pad",    "ReduceProd", "Reshape",   "ScatterND", "Slice",
           "Split",    "Squeeze", "Sub",    "Tile",       "Transpose", "Unsqueeze", "Where"});
}

void collect(const Graph& graph, std::set<std::string>& found) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const auto& [key, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute);
      if (body != nullptr) collect(**body, found);
    }
    const bool passes_on =
        is_shape_arithmetic(node.op) &&
        std::ranges::any_of(node.outputs, [&](const auto& name) { return found.contains(name); });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].empty()) continue;
      if (passes_on || decides_structure(node, i)) found.insert(node.inputs[i]);
    }
  }
}

}  // namespace

std::set<std::string> structural_values(const Graph& graph) {
  std::set<std::string> found;
  collect(graph, found);
  return found;
}

Tensor tensor_in(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return *tensor;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute)) {
    return Tensor::from_integers(DType::i64, {std::ssize(*list)}, *list);
  }
  const auto* list = std::get_if<std::vector<float>>(&attribute);
  if (list == nullptr) return {};
  return Tensor::from_doubles(DType::f32, {std::ssize(*list)},
                              std::vector<double>(list->begin(), list->end()));
}

std::string attribute_with_weights(const Node& node) {
  if (node.domain.empty() && node.op != "TfIdfVectorizer") return {};
  for (const auto& [key, attribute] : node.attributes) {
    const Tensor tensor = tensor_in(attribute);
    if (tensor && (is_float(tensor.dtype()) || node.domain != "com.microsoft")) return key;
  }
  return {};
}

}  // namespace ulpine::repro
