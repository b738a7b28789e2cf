#include "judge/saturation.h"

#include <algorithm>
#include <set>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

using NameSet = std::set<std::string_view>;

// `int8` holds the values that are int8, or dequantised from it. ONNX Runtime makes the other
// factor uint8 on x86, if it is not already.
bool multiplies_by_int8(const Graph& graph, NameSet int8) {
  for (const ValueInfo& input : graph.inputs) {
    if (input.type.dtype == DType::i8) int8.insert(input.name);
  }
  for (const Initializer& initializer : graph.initializers) {
    if (initializer.value.dtype() == DType::i8) int8.insert(initializer.name);
  }
  for (const auto& [name, type] : graph.types) {
    if (type.dtype == DType::i8) int8.insert(name);
  }
  for (const Node& node : graph.nodes) {
    const OpFacts& facts = facts_of(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!int8.contains(node.inputs[i])) continue;
      if (facts.operands.weights.contains(i)) return true;
      if (i == 0 && facts.name == "DequantizeLinear") int8.insert(node.outputs.front());
    }
    for (const Graph* body : subgraphs_of(node)) {
      if (multiplies_by_int8(*body, int8)) return true;
    }
  }
  return false;
}

bool is_x86_without_vnni(const Environment& environment) {
  const auto has = [&](std::string_view feature) {
    return std::ranges::find(environment.features, feature) != environment.features.end();
  };
  return has("sse4_1") && !has("avx512_vnni") && !has("avx_vnni");
}

}  // namespace

std::string saturation_hint(const Model& model, const BackendSpec& backend,
                            const Environment& environment) {
  const std::string provider = option_text(backend, "provider");
  if (backend.name != "ort" || !(provider.empty() || provider == "cpu")) return {};
  if (!is_x86_without_vnni(environment) || !multiplies_by_int8(model.graph, {})) return {};
  return "the likely cause is saturation: this processor lacks VNNI, so ONNX Runtime adds pairs of "
         "uint8 x int8 products in 16 bits. Quantise with reduce_range, or with uint8 weights";
}

}  // namespace ulpine
