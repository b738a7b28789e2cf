#pragma once

#include <map>
#include <span>
#include <vector>

#include "ir/slice.h"

namespace ulpine {

// Compilers fuse by patterns, so values that stand between the same operators are faithful or not
// together. A transformer of any depth has a few dozen such classes.
struct TapClass {
  int fusibility = 0;  // a grade of how likely its values are to lie inside a fusion
  Names values;
};

// Of all values that can be tapped, by grade. The `needed` ones come first, whatever their size.
std::vector<TapClass> tap_classes(const Subject& subject, std::span<const Data> inputs,
                                  const Names& needed = {});

// What a search has yet to try: whole grades, and then the largest parts of the most promising.
class PendingTaps {
 public:
  using Classes = std::span<const TapClass>;

  explicit PendingTaps(Classes all = {});

  bool empty() const { return queue_.empty(); }
  Classes take() { return queue_.extract(queue_.begin()).mapped(); }
  void add_parts_of(Classes whole);

 private:
  std::multimap<int, Classes> queue_;
};

}  // namespace ulpine
