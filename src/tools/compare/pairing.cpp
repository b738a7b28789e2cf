#include "tools/compare/pairing.h"

#include <algorithm>

#include "ir/operator_table.h"

namespace ulpine::diff {
namespace {

// Constants and shapes do not round, so a segment need not hold the nodes that make them.
bool is_settled(const Side& side, const std::string& name, const Data& value) {
  if (side.varies(name) || !value.tensor) return false;
  const Node& maker = *side.maker(name);
  if (is_float(value.tensor.dtype())) return is_any_op(maker, {"Constant", "ConstantOfShape"});
  // These pass on the noise of their operands.
  return is_conversion(maker) || !(is_product(maker) || facts_of(maker).has(kScaled));
}

std::vector<std::string> operators_in(const Side& side, const NodeSet& nodes) {
  std::vector<std::string> operators;
  for (const size_t place : nodes) {
    const Node& node = side.node(place);
    if (!is_conversion(node) && side.varies(node.outputs.front()))
      operators.push_back(node.domain + "." + node.op);
  }
  std::ranges::sort(operators);
  return operators;
}

}  // namespace

NodeSet Pairing::segment_of_b(const std::string& name) const {
  return b.ancestors(Names{name}, [&](const std::string& other) {
    return other != name && (pairs.contains(other) || is_settled(b, other, fed.at(other)));
  });
}

Names Pairing::sources_of(const NodeSet& b_nodes) const {
  Names sources;
  for (const std::string& name : b.needs(b_nodes)) {
    if (const auto pair = pairs.find(name); pair != pairs.end())
      sources.push_back(pair->second.name);
  }
  return sources;
}

NodeSet Pairing::segment_of_a(const std::string& name, const Names& sources) const {
  std::set<std::string_view> later;
  const size_t last = a.maker(name) == nullptr ? 0 : a.maker(name) - a.graph().nodes.data();
  for (const size_t place : a.descendants(sources, SIZE_MAX, last)) {
    later.insert(a.node(place).outputs.begin(), a.node(place).outputs.end());
  }
  return a.ancestors(Names{name}, [&](const std::string& other) {
    if (std::ranges::count(sources, other) > 0) return true;
    return other != name && ((taken.contains(other) && !later.contains(other)) ||
                             is_settled(a, other, of_a.at(other)));
  });
}

bool mirrors(const Pairing& pairing, const Claim& claim) {
  const std::vector<std::string> operators = operators_in(pairing.b, claim.nodes);
  const NodeSet nodes =
      pairing.segment_of_a(claim.counterpart.name, pairing.sources_of(claim.nodes));
  return !operators.empty() && operators == operators_in(pairing.a, nodes);
}

}  // namespace ulpine::diff
