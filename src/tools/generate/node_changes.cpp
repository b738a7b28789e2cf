#include <algorithm>
#include <utility>

#include "ir/subgraphs.h"
#include "tools/generate/builder.h"
#include "tools/generate/changes.h"

namespace ulpine::generation {
namespace {

// An operand of a node. Places stay right as nodes are appended, and references do not.
struct Edge {
  size_t node;
  size_t operand;
};

size_t pick_node(Draft& draft, Dice& dice) { return dice.below(std::ssize(draft.graph().nodes)); }

std::string& name_at(Draft& draft, Edge edge) {
  return draft.graph().nodes[edge.node].inputs[edge.operand];
}

std::optional<Edge> pick_edge(Draft& draft, Dice& dice) {
  const size_t place = pick_node(draft, dice);
  const Node& node = draft.graph().nodes[place];
  if (node.inputs.empty()) return {};
  size_t operand = dice.below(std::ssize(node.inputs));
  if (!is_data_operand(node, operand)) operand = 0;
  if (!is_data_operand(node, operand) || draft.tensor_type(node.inputs[operand]) == nullptr)
    return {};
  return Edge{place, operand};
}

bool expose(Draft& draft, const std::string& name) {
  if (name.empty() || draft.is_output(name)) return false;
  draft.graph().outputs.push_back({name});
  return true;
}

bool swap_operands(Draft& draft, Dice& dice, const Palette&) {
  const auto edge = pick_edge(draft, dice);
  if (!edge) return false;
  Node& node = draft.graph().nodes[edge->node];
  const size_t other = (edge->operand + 1) % node.inputs.size();
  std::swap(node.inputs[edge->operand], node.inputs[other]);
  return is_data_operand(node, other) && node.inputs[edge->operand] != node.inputs[other];
}

// Takes one attribute, or its absence, from a new node of the same operator.
bool alter_attribute_of(Draft& draft, Dice& dice, const Palette& palette, Node& node) {
  const Operator* op = find_operator(node.op);
  if (op == nullptr || node.inputs.empty() || !node.domain.empty() || has_subgraph(node))
    return false;
  auto subject = draft.sketch_of(node.inputs.front());
  if (!subject || draft.opset() < kFirstOpset) return false;
  Builder builder(dice, palette, {.opset = draft.opset(), .rare_types = true});
  if (builder.apply(*op, builder.add(*subject)) == nullptr) return false;
  const auto& drawn = builder.nodes().back().attributes;
  const bool erases = !node.attributes.empty() && (drawn.empty() || dice.chance(0.15));
  const auto& attributes = erases ? node.attributes : drawn;
  if (attributes.empty()) return false;
  const auto [name, value] = *std::next(attributes.begin(), dice.below(std::ssize(attributes)));
  if (erases) return node.attributes.erase(name) != 0;
  const auto repeats = [&]<typename T>(const T* old) {
    return old != nullptr && *old == std::get<T>(value);
  };
  if (repeats(node.find<int64_t>(name)) || repeats(node.find<Shape>(name))) return false;
  node.attributes[name] = value;
  return true;
}

bool alter_attribute(Draft& draft, Dice& dice, const Palette& palette) {
  return alter_attribute_of(draft, dice, palette, dice.pick(draft.graph().nodes));
}

bool replace_operator(Draft& draft, Dice& dice, const Palette& palette) {
  Node& node = dice.pick(draft.graph().nodes);
  const Operator* op = find_operator(node.op);
  if (op == nullptr) return false;
  std::vector<std::string_view> kin;
  for (const Operator& other : all_operators()) {
    if (other.rule.build == op->rule.build && &other != op && palette.allows(other.name)) {
      kin.push_back(other.name);
    }
  }
  if (kin.empty()) return false;
  node.op = dice.pick(kin);
  return true;
}

bool expose_value(Draft& draft, Dice& dice, const Palette&) {
  return expose(draft, dice.pick(draft.graph().nodes).outputs.front());
}

bool rewire(Draft& draft, Dice& dice, const Palette&) {
  const auto edge = pick_edge(draft, dice);
  const auto other = pick_edge(draft, dice);
  if (!edge || !other || other->node > edge->node) return false;
  std::string& name = name_at(draft, *edge);
  if (name == name_at(draft, *other)) return false;
  name = name_at(draft, *other);
  return true;
}

// The operand becomes a new input, which only looks like the value that the node read before.
bool cut_edge(Draft& draft, Dice& dice, const Palette& palette) {
  const auto edge = pick_edge(draft, dice);
  auto value = edge ? draft.sketch_of(name_at(draft, *edge)) : std::nullopt;
  if (!value) return false;
  Builder builder(dice, palette, {.opset = draft.opset(), .prefix = draft.fresh_name()});
  const Sketch& input = builder.add({.dtype = value->dtype,
                                     .shape = value->shape,
                                     .bounds = dice.one_of({value->bounds, kPositive}),
                                     .role = Sketch::Role::input});
  name_at(draft, *edge) = input.name;
  auto& nodes = draft.graph().nodes;
  builder.nodes().push_back(std::move(nodes[edge->node]));
  nodes.erase(nodes.begin() + edge->node);
  builder.finish(draft.graph(), draft.input_sets, draft.dynamic_sizes());
  return true;
}

bool drop_operand(Draft& draft, Dice& dice, const Palette&) {
  Node& node = dice.pick(draft.graph().nodes);
  if (node.inputs.size() < 2 || has_subgraph(node)) return false;
  if (node.inputs.size() > 2 && !is_data_operand(node, 1) && dice.chance(0.3)) {
    return !std::exchange(node.inputs[1], "").empty();
  }
  node.inputs.pop_back();
  return true;
}

bool bypass_node(Draft& draft, Dice& dice, const Palette&) {
  const auto edge = pick_edge(draft, dice);
  if (!edge) return false;
  const std::string kept = name_at(draft, *edge);
  const std::string skipped = draft.graph().nodes[edge->node].outputs.front();
  if (skipped.empty() || draft.is_output(skipped)) return false;
  for (Node& node : draft.graph().nodes) std::ranges::replace(node.inputs, skipped, kept);
  return true;
}

std::string add_no_op(Draft& draft, Dice& dice, const std::string& name) {
  const Type& type = *draft.tensor_type(name);
  const int64_t rank = std::ssize(*type.shape);
  const auto filled = [&](DType dtype, const Shape& shape, double value) {
    return draft.add_weight(draw_tensor(dice, dtype, shape, {value, value}));
  };
  const std::string op = dice.one_of({"Identity", "Cast", "Cast", "Dropout", "Add", "Sub", "Mul",
                                      "Div", "Reshape", "Expand", "Transpose"});
  if (op == "Cast") return draft.add_node(op, {name}, {{"to", static_cast<int64_t>(type.dtype)}});
  if (op == "Identity" || op == "Dropout") return draft.add_node(op, {name});
  if (op == "Reshape" || op == "Expand") {
    return draft.add_node(op, {name, filled(DType::i64, {rank}, op == "Expand" ? 1 : 0)});
  }
  if (op == "Transpose") return draft.add_node(op, {draft.add_node(op, {name})});
  const Shape ones(dice.between(0, rank), 1);
  return draft.add_node(op, {name, filled(type.dtype, ones, op == "Mul" || op == "Div" ? 1 : 0)});
}

bool insert_no_op(Draft& draft, Dice& dice, const Palette&) {
  const auto edge = pick_edge(draft, dice);
  if (!edge) return false;
  const std::string name = name_at(draft, *edge);
  const std::string result = add_no_op(draft, dice, name);
  name_at(draft, *edge) = result;
  return true;
}

// A new node that reads the value. Gives its result, or an empty name.
std::string add_reader(Draft& draft, Dice& dice, const Palette& palette, const std::string& name,
                       bool keep_type, bool keep_shape) {
  const auto subject = draft.sketch_of(name);
  if (!subject || draft.opset() < kFirstOpset) return {};
  Builder builder(dice, palette, {.opset = draft.opset(), .prefix = draft.fresh_name()});
  const Sketch* result = builder.follow(builder.add(*subject), keep_type, keep_shape);
  if (result == nullptr) return {};
  builder.finish(draft.graph(), draft.input_sets, draft.dynamic_sizes());
  return result->name;
}

bool add_before(Draft& draft, Dice& dice, const Palette& palette) {
  const auto edge = pick_edge(draft, dice);
  if (!edge) return false;
  const std::string name = name_at(draft, *edge);
  const bool for_all = dice.chance(0.5);
  const size_t count = draft.graph().nodes.size();
  const std::string result = add_reader(draft, dice, palette, name, true, dice.chance(0.6));
  for (size_t place = 0; for_all && place < count; ++place) {
    Node& node = draft.graph().nodes[place];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == name && is_data_operand(node, i)) node.inputs[i] = result;
    }
  }
  name_at(draft, *edge) = result;
  return !result.empty();
}

bool add_after(Draft& draft, Dice& dice, const Palette& palette) {
  ValueInfo& output = dice.pick(draft.graph().outputs);
  output.name = add_reader(draft, dice, palette, output.name, false, false);
  return !output.name.empty();
}

bool add_beside(Draft& draft, Dice& dice, const Palette& palette) {
  const std::string name = dice.pick(draft.graph().nodes).outputs.front();
  return expose(draft, add_reader(draft, dice, palette, name, false, false));
}

// A copy that a compiler may merge with the original, unless it differs.
bool add_twin(Draft& draft, Dice& dice, const Palette& palette) {
  Node twin = dice.pick(draft.graph().nodes);
  if (has_subgraph(twin)) return false;
  twin.name.clear();
  for (std::string& name : twin.outputs) name = draft.fresh_name() + "v";
  if (!alter_attribute_of(draft, dice, palette, twin) && twin.inputs.size() == 2 &&
      is_data_operand(twin, 1) && dice.chance(0.5)) {
    std::swap(twin.inputs[0], twin.inputs[1]);
  }
  const std::string result = twin.outputs.front();
  draft.graph().nodes.push_back(std::move(twin));
  return expose(draft, dice.chance(0.5) ? result : draft.add_node("Identity", {result}));
}

bool quantize(Draft& draft, Dice& dice, const Palette& palette) {
  return quantize_node(draft, dice, palette, pick_node(draft, dice));
}

constexpr Change kNodeChanges[] = {
    {"swap", swap_operands, 5},
    {"attribute", alter_attribute, 12},
    {"operator", replace_operator, 3},
    {"expose", expose_value, 4},
    {"rewire", rewire, 3},
    {"cut", cut_edge, 2},
    {"drop", drop_operand, 3},
    {"bypass", bypass_node, 2},
    {"no-op", insert_no_op, 4},
    {"before", add_before, 4},
    {"after", add_after, 3},
    {"beside", add_beside, 2},
    {"twin", add_twin, 2},
    {"quantize", quantize, 1},
};

}  // namespace

std::span<const Change> node_changes() { return kNodeChanges; }

}  // namespace ulpine::generation
