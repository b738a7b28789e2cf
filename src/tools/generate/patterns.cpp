#include "tools/generate/patterns.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "frontends/onnx/model_io.h"

namespace ulpine::generation {
namespace {

constexpr std::string_view kText =
#include "ir/operator_table.h"
#include "patterns.inc"
    ;

Bounds bounds_for(const ValueInfo& input, Dice& dice) {
  if (input.name.ends_with("_pos")) return kPositive;
  if (input.name.ends_with("_scale")) return {0.02, 0.1};
  if (has(kBytes, input.type.dtype)) return around_zero(is_weight(input) ? 60 : 255);
  if (!is_float(input.type.dtype)) return draw_bounds(dice, input.type.dtype);
  return around_zero(is_weight(input) ? 2 : dice.one_of({1, 2, 4, 8}));
}

}  // namespace

bool is_weight(const ValueInfo& input) {
  return std::isupper(static_cast<unsigned char>(input.name.front())) != 0;
}

std::vector<std::string_view> paragraphs_of(std::string_view text) {
  std::vector<std::string_view> paragraphs;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find("\n\n", start), text.size());
    if (text[start] != '#') paragraphs.push_back(text.substr(start, end - start));
    start = end + 2;
  }
  return paragraphs;
}

Pattern parse_pattern(std::string_view paragraph) {
  const std::string_view head = paragraph.substr(0, paragraph.find(' '));
  const std::string_view name = head.substr(0, head.find('@'));
  const std::string opset =
      name == head ? std::to_string(kFirstOpset) : std::string(head.substr(name.size() + 1));
  const bool is_fused = paragraph.find(kMicrosoftDomain) != std::string_view::npos;
  const std::string text =
      fmt::format("<ir_version: 10, opset_import: [\"\" : {}{}]> pattern {}", opset,
                  is_fused ? R"(, "com.microsoft" : 1)" : "", paragraph.substr(head.size()));
  return {std::string(name), parse_model(text, name)};
}

std::span<const Pattern> all_patterns() {
  static const std::vector<Pattern> all = [] {
    std::vector<Pattern> patterns;
    std::ranges::transform(paragraphs_of(kText), std::back_inserter(patterns), parse_pattern);
    return patterns;
  }();
  return all;
}

Draft instantiate(const Pattern& pattern, Dice& dice) {
  Draft draft{pattern.model};
  Graph& graph = draft.graph();
  const auto has_batch = [](const ValueInfo& input) {
    return std::ranges::count(*input.type.shape, "N", &Dim::name) != 0;
  };
  Shape batches;  // the size of N in each set, if it stays dynamic
  if (std::ranges::any_of(graph.inputs, has_batch) && dice.chance(0.15)) {
    batches = {dice.between(1, 2), dice.between(3, kLargestDynamic), 0};
  }
  draft.input_sets.resize(std::max<size_t>(batches.size(), 1));

  // Where sizes agree, more changes leave the model valid, and a matcher has less to go by.
  const int64_t common = dice.chance(0.35) ? dice.between(2, 4) : 0;
  std::map<std::string, int64_t> sizes;
  for (ValueInfo& input : std::exchange(graph.inputs, {})) {
    for (Dim& dim : *input.type.shape) {
      if (dim.size >= 0 || (dim.name == "N" && !batches.empty())) continue;
      const auto [size, is_new] = sizes.try_emplace(dim.name);
      const bool image = dim.name == "H" || dim.name == "W";
      if (is_new) {
        size->second = image        ? dice.between(4, 7)
                       : common > 0 ? common
                                    : dice.one_of({1, 2, 2, 3, 3, 4, 5, 8});
      }
      dim = {size->second};
    }
    const Bounds bounds = pattern.bounds.contains(input.name) ? pattern.bounds.at(input.name)
                                                              : bounds_for(input, dice);
    const auto draw = [&](int64_t batch) {
      Shape shape;
      for (const Dim& dim : *input.type.shape) shape.push_back(dim.size >= 0 ? dim.size : batch);
      return draw_tensor(dice, input.type.dtype, shape, bounds);
    };
    if (is_weight(input)) {
      graph.initializers.push_back({input.name, draw(0)});
      continue;
    }
    for (size_t set = 0; set < draft.input_sets.size(); ++set) {
      auto& values = draft.input_sets[set];
      values.push_back(set == 2 ? draft.input_sets[0].back()
                                : Data(draw(batches.empty() ? 0 : batches[set])));
    }
    graph.inputs.push_back(std::move(input));
  }
  return draft;
}

}  // namespace ulpine::generation
