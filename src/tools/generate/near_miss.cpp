#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/operator_table.h"
#include "tools/generate/changes.h"
#include "tools/generate/generate.h"
#include "tools/generate/parts.h"
#include "tools/generate/patterns.h"
#include "tools/generate/settle.h"

namespace ulpine {
namespace generation {
namespace {

constexpr TypeSet kStructural = kI64 | kBool;  // of indices, shapes and conditions
constexpr int kAttempts = 12;

TypeSet types_in(const Graph& graph) {
  TypeSet types = 0;
  for (const auto& [name, type] : graph.types) types |= only(type.dtype);
  return types;
}

// Nodes on a type that runtimes seldom implement for them.
int64_t count_rare_nodes(const Draft& draft) {
  return std::ranges::count_if(draft.model.graph.nodes, [&](const Node& node) {
    const Operator* op = find_operator(node.op);
    const size_t subject = is_op(node, "Where") ? 1 : 0;
    if (op == nullptr || subject >= node.inputs.size() || !is_data_operand(node, subject))
      return false;
    const Type* type = draft.tensor_type(node.inputs[subject]);
    return type != nullptr &&
           (!has(op->common, type->dtype) || (subject == 1 && has(kBool, type->dtype)));
  });
}

// Whether the change brought in only what the options allow.
bool is_allowed(const Graph& changed, const Graph& before, const Palette& palette) {
  return (types_in(changed) & ~(types_in(before) | palette.dtypes() | kStructural)) == 0 &&
         std::ranges::all_of(changed.nodes, [&](const Node& node) {
           return palette.allows(node.op) ||
                  std::ranges::count(before.nodes, node.op, &Node::op) != 0;
         });
}

const Change& draw_change(Dice& dice) {
  static const std::vector<const Change*> weighted = [] {
    std::vector<const Change*> all;
    for (const auto family : {tensor_changes(), node_changes()}) {
      for (const Change& change : family) all.insert(all.end(), change.weight, &change);
    }
    return all;
  }();
  return *dice.pick(weighted);
}

// Gives the names of the changes that it made, which may be fewer.
std::vector<std::string_view> make_changes(Draft& draft, Dice& dice, const Palette& palette,
                                           int64_t count) {
  const bool rare_types = dice.chance(palette.rare_share());
  std::vector<std::string_view> made;
  for (int attempt = 0; attempt < 10 * count && std::ssize(made) < count; ++attempt) {
    const Change& change = draw_change(dice);
    Draft changed = draft;
    if (change.apply(changed, dice, palette) && settle(changed) &&
        is_allowed(changed.graph(), draft.graph(), palette) &&
        (rare_types || count_rare_nodes(changed) <= count_rare_nodes(draft))) {
      draft = std::move(changed);
      made.push_back(change.name);
    }
  }
  return made;
}

std::optional<Generated> changed(Draft draft, Dice& dice, const Palette& palette, int64_t count,
                                 const std::string& origin) {
  const auto made = make_changes(draft, dice, palette, count);
  if (made.empty() && count > 0) return {};
  auto& sets = draft.input_sets;
  const bool repeats = sets.size() > 2;
  if (repeats) sets.pop_back();
  if (!runs_cleanly(draft)) return {};
  if (repeats) sets.push_back(sets.front());
  const char* separator = made.empty() ? "" : origin.find(':') == std::string::npos ? ": " : ", ";
  return Generated{std::make_shared<const Model>(std::move(draft.model)), std::move(sets),
                   fmt::format("{}{}{}", origin, separator, fmt::join(made, ", "))};
}

bool is_quantized(const Pattern& pattern) { return pattern.name.starts_with("quantized-"); }

bool may_fit(const Pattern& pattern, const Palette& palette) {
  const Graph& graph = pattern.model.graph;
  return pattern.model.opsets.at("") <= palette.last_opset() &&
         (types_in(graph) & ~(palette.dtypes() | kStructural | kF32)) == 0 &&
         (!is_quantized(pattern) || (palette.dtypes() & kBytes) != 0) &&
         std::ranges::all_of(graph.nodes,
                             [&](const Node& node) { return palette.allows(node.op); });
}

std::optional<Draft> start_from(const Pattern& pattern, Dice& dice, const Palette& palette) {
  Draft draft = instantiate(pattern, dice);
  const bool needs_bf16 = (palette.dtypes() & kNumbers) == 0;
  const int64_t first = std::max<int64_t>(needs_bf16 ? 22 : draft.opset(), palette.first_opset());
  if (first > palette.last_opset()) return {};
  raise_opset(draft, dice.between(first, palette.last_opset()));
  if (!has(palette.dtypes(), DType::f32)) {
    const TypeSet types = palette.dtypes() & (kNumbers | kBf16);
    if (types == 0) return {};
    retype(draft, DType::f32, dice.dtype(types));
  }
  if (!settle(draft)) return {};
  if (is_quantized(pattern) && !(quantize_node(draft, dice, palette, 0) && settle(draft)))
    return {};
  if (!is_allowed(draft.graph(), {}, palette)) return {};
  return draft;
}

}  // namespace
}  // namespace generation

std::optional<Generated> generate_near_miss(Random& random, const GenerateOptions& options) {
  using namespace generation;
  const Palette palette(options);
  Dice dice(random);
  std::vector<const Pattern*> patterns;
  for (const Pattern& pattern : all_patterns()) {
    if (may_fit(pattern, palette)) patterns.push_back(&pattern);
  }
  for (int attempt = 0; attempt < kAttempts && !patterns.empty(); ++attempt) {
    const Pattern& pattern = *dice.pick(patterns);
    auto draft = start_from(pattern, dice, palette);
    if (!draft) continue;
    const int64_t count = dice.chance(0.03) ? 0 : dice.one_of({1, 1, 2, 2, 3, 4});
    if (auto result = changed(std::move(*draft), dice, palette, count, pattern.name)) return result;
  }
  return {};
}

std::optional<Generated> generate_from_part(const Model& model, Random& random,
                                            const GenerateOptions& options) {
  using namespace generation;
  const Palette palette(options);
  const Dataflow flow(model);
  Dice dice(random);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::optional<Pattern> part = draw_part(flow, dice);
    auto draft = part ? start_from(*part, dice, palette) : std::nullopt;
    if (!draft) continue;
    if (auto result = changed(std::move(*draft), dice, palette, dice.between(1, 4), part->name))
      return result;
  }
  return {};
}

std::optional<Generated> vary(const Generated& base, Random& random,
                              const GenerateOptions& options) {
  using namespace generation;
  const Palette palette(options);
  Dice dice(random);
  Draft draft{*base.model, base.input_sets};
  draft.model.overridable.clear();
  if (draft.input_sets.empty() || !draft.model.opsets.contains("") || !settle(draft)) return {};
  for (int attempt = 0; attempt < kAttempts / 2; ++attempt) {
    if (auto result = changed(draft, dice, palette, dice.one_of({1, 1, 2}), base.origin))
      return result;
  }
  return {};
}

}  // namespace ulpine
