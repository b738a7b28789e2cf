#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "judge/lineage.h"

namespace ulpine::mutate {

class Patch;

// What records call a node: its first output that is not left out. Empty if it has none.
std::string_view key_of(const Node& node);

// A seed with some mutations made. A "wrapper" is a group of nodes on one edge that gives back
// what it is given; all other nodes are "live", and only those are mutated.
class Workpiece {
 public:
  explicit Workpiece(const Model& seed);

  const Model& model() const { return model_; }
  int64_t opset() const { return opset_; }
  const Node& node(size_t place) const { return model_.graph.nodes[place]; }
  std::vector<size_t> live_places() const;

  // The live node with this key.
  std::optional<size_t> place_of(std::string_view key) const;
  // The live node that computes that operand of the node at `place`, if it is an `op`.
  const Node* producer(size_t place, size_t operand, std::string_view op) const;
  bool is_known_before(const std::string& name, size_t place) const;

  // The value that a wrapper's result equals; any other name is its own origin.
  const std::string& origin(const std::string& name) const;
  // Without a dtype unless the value is known to be a tensor.
  Type type(const std::string& name) const;
  // Absent unless the name is that of an initializer or of a Constant's tensor.
  Tensor constant(const std::string& name) const;
  bool is_overridable(const std::string& name) const;

  // With a number after it, it begins no name of the seed.
  const std::string& prefix() const { return prefix_; }

  // The effects that a mutation can have.
  void wrap(size_t place, size_t operand, const Patch& patch);
  void replace(size_t place, const Patch& patch);
  void make_input(size_t place, size_t operand, const Patch& patch);
  void make_constant(const std::string& name);

 private:
  void insert(size_t place, const Patch& patch, bool live);
  void infer_types(const Node& node);
  void drop_if_unread(const std::string& name);

  Model model_;
  int64_t opset_;
  std::string prefix_;
  std::vector<bool> live_;  // for each node
  std::unordered_map<std::string, std::string> origins_;
  std::unordered_map<std::string, Tensor> constants_;
};

}  // namespace ulpine::mutate
