#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/compare/counterpart.h"

namespace ulpine::diff {

struct Match {
  Counterpart counterpart;
  double distance = 0;  // relative, at the elements that were probed; at most 1
};

// Finds A's values by their contents, from a few elements of each.
class ValueIndex {
 public:
  ValueIndex(const Side& side, const NamedValues& values);

  // One for each value of that size and sort, in A's order. With `permutes`, and no close match in
  // B's own order of elements, each is the best of all transpositions.
  std::vector<Match> matches(const Tensor& own, const std::optional<Grid>& grid, bool permutes,
                             const std::optional<Names>& only = {}) const;

 private:
  struct Entry {
    std::string name;
    bool is_float = false;
    std::vector<double> probes;
  };

  std::vector<const Entry*> entries_of(int64_t size, const std::optional<Names>& only) const;

  std::map<int64_t, std::vector<Entry>> by_size_;
  std::unordered_map<std::string, size_t> places_;  // among those of its size
};

}  // namespace ulpine::diff
