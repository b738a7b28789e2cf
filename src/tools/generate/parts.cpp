#include "tools/generate/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "ir/names.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"

namespace ulpine::generation {
namespace {

constexpr int64_t kMostPartNodes = 10;
// Up to this size a weight is a constant of the pattern, such as a shape or an exponent.
constexpr int64_t kLargestConstant = 10;
constexpr int64_t kLargestKeptTensor = 4096;
constexpr int64_t kLongestKeptAxis = 8;

const Tensor* constant_of(const Graph& graph, const std::string& name) {
  const auto weight = std::ranges::find(graph.initializers, name, &Initializer::name);
  if (weight != graph.initializers.end()) return &weight->value;
  for (const Node& node : graph.nodes) {
    if (is_op(node, "Constant") && node.outputs.front() == name) return node.find<Tensor>("value");
  }
  return nullptr;
}

NodeSet draw_neighbours(const Dataflow& flow, Dice& dice) {
  const std::vector<Node>& nodes = flow.model().graph.nodes;
  NodeSet known = flow.all();
  std::erase_if(known, [&](size_t i) {
    const Node& node = nodes[i];
    return !node.domain.empty() || find_operator(node.op) == nullptr || has_subgraph(node) ||
           is_op(node, "Constant");
  });
  if (known.empty()) return {};
  const size_t centre = dice.pick(known);
  NodeSet near = flow.by_distance({centre}, known);
  near.resize(std::min(std::ssize(near), dice.between(1, kMostPartNodes)));
  std::ranges::sort(near);
  return near;
}

// Equal sizes get one name, and so stay equal.
void name_sizes(std::vector<Dim>& dims, bool shrinks) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Dim& dim = dims[axis];
    if (dim.size >= 0 && !(shrinks && dim.size > kLongestKeptAxis)) continue;
    const bool is_side = dims.size() == 4 && axis >= 2 && dim.size >= 0;
    dim = {-1, is_side ? "H" : fmt::format("size {} {}", dim.size, dim.name)};
  }
}

bool begins_positive(const Tensor& weight) {
  constexpr int64_t kLookedAt = 64;
  for (int64_t i = 0; i < std::min(weight.size(), kLookedAt); ++i) {
    if (weight.double_at(i) <= 0) return false;
  }
  return is_float(weight.dtype());
}

}  // namespace

std::optional<Pattern> draw_part(const Dataflow& flow, Dice& dice) {
  const Graph& whole = flow.model().graph;
  const NodeSet chosen = draw_neighbours(flow, dice);
  if (chosen.empty() || !flow.model().opsets.contains("")) return {};
  Pattern part{"corpus"};
  set_opset(part.model, std::clamp<int64_t>(flow.model().opsets.at(""), kFirstOpset, kLastOpset));
  Graph& graph = part.model.graph;
  graph.name = "part";
  std::map<std::string, std::string> names = {{"", ""}};
  bool shrinks = false;
  const auto add_source = [&](const std::string& name) {
    const Tensor* constant = constant_of(whole, name);
    const auto known = whole.types.find(name);
    if (constant == nullptr && known == whole.types.end()) return false;
    const Type type = constant != nullptr ? type_of(*constant) : known->second;
    if (!type.shape || type.sequence || type.optional || !has(types_at(kLastOpset), type.dtype))
      return false;
    std::string& own = names[name] =
        fmt::format("{}{}", constant != nullptr ? "W" : "x", names.size());
    if (constant != nullptr && constant->size() <= kLargestConstant) {
      graph.initializers.push_back({own, *constant});
      return true;
    }
    if (constant != nullptr && begins_positive(*constant)) own += "_pos";
    // These are indices and shapes, of which a large one would be invalid or take all memory.
    if (type.dtype == DType::i64) part.bounds[own] = kUnit;
    double elements = 1;
    for (const Dim& dim : *type.shape) elements *= static_cast<double>(at_most(dim.size));
    shrinks |= elements > kLargestKeptTensor;
    graph.inputs.push_back({own, type});
    return true;
  };
  for (const size_t place : chosen) {
    const Node& original = whole.nodes[place];
    Node node{.op = original.op, .attributes = original.attributes};
    for (const std::string& name : original.inputs) {
      if (!names.contains(name) && !add_source(name)) return {};
      node.inputs.push_back(names.at(name));
    }
    for (const std::string& name : original.outputs)
      node.outputs.push_back(
          names.try_emplace(name, fmt::format("y{}", names.size())).first->second);
    graph.nodes.push_back(std::move(node));
  }
  // Readers outside the part are left behind, as they may have kept a fusion from firing.
  for (const std::string& name : flow.gives(chosen)) {
    const std::string& own = names.at(name);
    if (!is_read(graph, own)) graph.outputs.push_back({own});
  }
  for (ValueInfo& input : graph.inputs) name_sizes(*input.type.shape, shrinks);
  return part;
}

}  // namespace ulpine::generation
