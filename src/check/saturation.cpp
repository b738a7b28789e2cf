#include "check/saturation.h"

#include <algorithm>
#include <array>
#include <set>

namespace ulpine {
namespace {

using Names = std::set<std::string_view>;

// Which operand is the weight. ONNX Runtime makes the other one uint8 on x86, if it is not already.
struct Product {
  std::string_view op;
  size_t weight;
};

constexpr std::array<Product, 11> kProducts = {{{"MatMulInteger", 1},
                                                {"ConvInteger", 1},
                                                {"QLinearMatMul", 3},
                                                {"QLinearConv", 3},
                                                {"QGemm", 3},
                                                {"QAttention", 1},
                                                {"DynamicQuantizeMatMul", 1},
                                                {"MatMulIntegerToFloat", 1},
                                                {"MatMul", 1},
                                                {"Gemm", 1},
                                                {"Conv", 1}}};

// `int8` holds the values that are int8, or dequantised from it.
bool multiplies_by_int8(const Graph& graph, Names int8) {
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
    const auto is_int8 = [&](size_t operand) {
      return operand < node.inputs.size() && int8.contains(node.inputs[operand]);
    };
    if (node.op == "DequantizeLinear" && is_int8(0)) int8.insert(node.outputs.front());
    const auto* product = std::ranges::find(kProducts, node.op, &Product::op);
    if (product != kProducts.end() && is_int8(product->weight)) return true;
    for (const auto& [key, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute);
      if (body != nullptr && multiplies_by_int8(**body, int8)) return true;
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
