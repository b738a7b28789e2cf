#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/pairing.h"
#include "tools/compare/value_index.h"

// A value of B that matches none of A may be wrong, or may be a step on another way to the same
// result. What follows it in B tells the two apart.
namespace ulpine::diff {

// Those of the matches that A computes from what B's nodes read, or that have the value's name.
std::vector<Match> plausible_matches(const Pairing& pairing, const std::string& name,
                                     const NodeSet& nodes, std::vector<Match> matches);
// The names of those that lie fewest nodes on. Nothing if there are few in all.
std::optional<Names> nearest_values(const Pairing& pairing, const std::string& name,
                                    const NodeSet& nodes);

class CounterpartSearch {
 public:
  CounterpartSearch(const Pairing& pairing, const ValueIndex& index);

  // The value of A that B's next nodes take this one for, if there is one.
  std::optional<Counterpart> find(const std::string& name, const NodeSet& nodes,
                                  std::span<const Match> plausible);

 private:
  std::vector<double> distances_ahead(const std::string& name, const Data& value,
                                      const NodeSet& window);

  const Pairing& pairing_;
  const ValueIndex& index_;
  int64_t runs_left_;  // of nodes, for guesses that neither a name nor an operator supports
};

struct OutputPair {
  std::string a;
  std::string b;
};

struct Effect {
  bool is_compensated = false;  // B needs its own value there, and not A's
  std::vector<size_t> changed;  // the outputs that the difference reaches
};

// Runs the rest of B on its own value, and on A's. A change of less than about `unit`, or of less
// than the output's own rounding, is none.
Effect effect_of(const Pairing& pairing, const Claim& claim, std::span<const OutputPair> outputs,
                 double unit);

}  // namespace ulpine::diff
