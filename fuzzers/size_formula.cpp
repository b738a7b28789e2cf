#include "inputs/size_formula.h"

#include <algorithm>

#include "target.h"

namespace ulpine {
namespace {

// As the sizes of dimensions are worked out.
int64_t value_of(std::string_view text) {
  if (const auto number = as_number(text)) return *number;
  const Formula parts = split_formula(text);
  if (parts.symbol == 0) return 1;
  require(parts.left.size() + parts.right.size() < text.size(), "its parts are shorter");
  const int64_t left = value_of(parts.left);
  if (parts.right.empty()) return left;
  return std::clamp<int64_t>(combine(left, parts.symbol, value_of(parts.right)), -INT32_MAX,
                             INT32_MAX);
}

}  // namespace

void fuzz(std::string_view bytes) { value_of(bytes); }

}  // namespace ulpine
