#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/generate/operators.h"
#include "tools/generate/sketch.h"

namespace ulpine::generation {

// A model with its inputs, and the edits that changes are made of. Graph::types describes the
// model as it was last settled.
struct Draft {
  Model model;
  std::vector<std::vector<Data>> input_sets;

  Graph& graph() { return model.graph; }
  int64_t opset() const { return model.opsets.at(""); }

  // Null unless it is a plain tensor of known rank.
  const Type* tensor_type(const std::string& name) const;
  // Nothing if a size is neither fixed, N nor M.
  std::optional<Sketch> sketch_of(const std::string& name) const;
  // Those of N and M in each set of inputs.
  std::vector<Shape> dynamic_sizes() const;
  Initializer* weight(const std::string& name);
  // Its place among the graph's inputs, or -1.
  int64_t input_place(const std::string& name) const;
  bool is_output(const std::string& name) const;

  // No name in the graph starts with it, and no later one will.
  std::string fresh_name();
  // These give the name of the new value.
  std::string add_weight(Tensor value);
  std::string add_node(std::string op, std::vector<std::string> inputs,
                       decltype(Node::attributes) attributes = {});
  // Gives the node's first output a new name, which it returns, so that others can define the old.
  std::string detach_output(size_t node);

  // Replaces each tensor of a weight or input. `dims` is an input's new declared shape.
  void rewrite(const std::string& name, std::vector<Dim> dims,
               const std::function<Tensor(const Tensor&)>& replacement);
  // Gives a weight or input another shape, filled from its own elements.
  void resize(const std::string& name, const std::vector<Dim>& dims, Dice& dice);

  int64_t names_made = 0;
};

// Whether the operand carries the data, rather than saying what to do with it.
bool is_data_operand(const Node& node, size_t operand);

// Converts every tensor of one type to another, as do the casts to it.
void retype(Draft& draft, DType from, DType to);
// False if an operator would need more than a new way of giving its axes.
bool raise_opset(Draft& draft, int64_t opset);

}  // namespace ulpine::generation
