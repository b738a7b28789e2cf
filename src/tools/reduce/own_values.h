#pragma once

#include <set>
#include <string>

#include "judge/case.h"
#include "tools/reduce/driver.h"

namespace ulpine {

// Knows which tensors of a case, or of what is cut from it, are the user's weights or inputs, or
// were computed or rounded from those. Shapes, axes and a few ones and zeros count as the graph's.
class OwnValues {
 public:
  // Of a case that ulpine made up, which has none.
  OwnValues() = default;
  explicit OwnValues(const Case& original);

  // Their names, and those of the nodes that hold weights in attributes.
  Names in(const Case& test_case) const;

  // Puts made-up values in place of as many as the criterion allows.
  void replace(Specimen specimen, const Criterion& criterion, Runtime& runtime,
               const TakeSmaller& on_replaced);

 private:
  bool any_ = false;
  std::set<std::string> generated_;  // inputs of the original
  std::set<std::string> made_up_;    // those, and what has been replaced since
};

}  // namespace ulpine
