#pragma once

#include <map>
#include "tools/generate/draft.h"

namespace ulpine::generation {

// A graph that compilers fuse or simplify, in its correct form. patterns.txt has them all.
struct Pattern {
  std::string name;
  Model model;
  std::map<std::string, Bounds> bounds;  // of those inputs whose names do not tell
};

bool is_weight(const ValueInfo& input);

// Without those that are comments.
std::vector<std::string_view> paragraphs_of(std::string_view text);
// From a name, perhaps with "@" and the first opset, and then a graph.
Pattern parse_pattern(std::string_view paragraph);

std::span<const Pattern> all_patterns();

// With sizes, weights and inputs drawn. It is yet to be settled.
Draft instantiate(const Pattern& pattern, Dice& dice);

}  // namespace ulpine::generation
