#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>

#include "ir/slice.h"
#include "reference/settings.h"

namespace ulpine::diff {

using Lookup = std::function<Data(const std::string&)>;

// One of the two models. The reference runs it node by node, and rounds each result to its declared
// type. So a 16-bit model loses and overflows as it says it does, and equal nodes on equal operands
// give equal bits.
class Side : public Slicer {
 public:
  // May change a node's operands before it runs.
  using Edit = std::function<void(const Node&, std::vector<Data>& operands)>;

  enum class Sums : uint8_t { exact, rough };  // as by run_roughly()

  // The subject must outlive it.
  Side(const Subject& subject, Fallback fallback);

  const Graph& graph() const { return model_.graph; }
  const Node& node(size_t place) const { return graph().nodes[place]; }
  const Fallback& fallback() const { return fallback_; }
  const Names& reads(size_t place) const { return reads_[place]; }
  // Null for an input or a weight.
  const Node* maker(const std::string& name) const;
  const std::vector<size_t>& readers(const std::string& name) const { return flow(name).readers; }
  // Whether it depends on the elements of an input, and not only on weights and shapes.
  bool varies(const std::string& name) const { return varying_.contains(name); }
  // The nodes that the outputs need.
  const NodeSet& live() const { return live_; }
  // The first `most` nodes that the elements of these values reach, up to the node `last`.
  NodeSet descendants(const Names& names, size_t most = SIZE_MAX, size_t last = SIZE_MAX) const;

  // The weights and the inputs.
  NamedValues start(std::span<const Data> inputs) const;
  // Adds the node's results to `into`. Throws as run_reference does.
  void run_node(size_t place, const Lookup& values, NamedValues& into, const Edit& edit = {},
                Sums sums = Sums::exact) const;
  // Gives `known` with all that the nodes compute. What is not in it comes from `outside`.
  NamedValues run(const NodeSet& nodes, NamedValues known, const Lookup& outside,
                  const Edit& edit = {}, Sums sums = Sums::exact) const;

  struct Stop {
    size_t place;
    std::string why;
  };
  // Adds what the live nodes compute, up to the first that refuses its operands.
  std::optional<Stop> run_as_far_as_possible(NamedValues& values) const;

  // These two are of the nodes that have run.
  const std::set<std::string>& trusted_nodes() const { return trusted_; }
  // Whether one of the nodes computes from the inputs where the specification has several readings.
  bool has_readings(const NodeSet& nodes) const;

 private:
  Fallback fallback_;
  NodeSet live_;
  std::unordered_set<std::string> varying_;
  mutable std::mutex mutex_;  // for these two, as several threads may run nodes
  mutable std::set<std::string> trusted_;
  mutable std::set<size_t> with_readings_;
};

inline Lookup among(const NamedValues& values) {
  return [&values](const std::string& name) { return values.at(name); };
}

inline Lookup among(const NamedValues& first, const NamedValues& rest) {
  return [&](const std::string& name) { return (first.contains(name) ? first : rest).at(name); };
}

// It gives its operand another type or a grid, or only another name.
bool is_conversion(const Node& node);
// It neither converts nor only moves elements.
bool computes(const Node& node);

}  // namespace ulpine::diff
