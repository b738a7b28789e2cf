#include "frontends/onnx/annotations.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "base/error.h"
#include "frontends/onnx/schemas/shapes.h"

namespace ulpine {
namespace {

bool says_more(const Type& known, const Type& inferred) {
  if (!known.shape || !inferred.shape) return known.shape.has_value();
  return !std::ranges::equal(*known.shape, *inferred.shape, [](const Dim& dim, const Dim& found) {
    return found.size >= 0 || (dim.size < 0 && (dim.name.empty() || !found.name.empty()));
  });
}

}  // namespace

std::vector<ValueInfo> annotations_of(const Model& model) {
  const Graph& graph = model.graph;
  if (graph.types.empty()) return {};
  Model bare = model;
  bare.graph.types.clear();
  try {
    validate_model(bare);
  } catch (const InputError&) {
    return {};
  }
  std::unordered_set<std::string_view> outputs;
  for (const ValueInfo& output : graph.outputs) outputs.insert(output.name);

  std::vector<ValueInfo> annotations;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const auto known = graph.types.find(name);
      if (known == graph.types.end() || outputs.contains(name)) continue;
      const auto inferred = bare.graph.types.find(name);
      if (inferred == bare.graph.types.end() || says_more(known->second, inferred->second)) {
        annotations.push_back({name, known->second});
      }
    }
  }
  return annotations;
}

}  // namespace ulpine
