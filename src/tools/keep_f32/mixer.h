#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ulpine::precision {

// Makes copies of a float32 model in which all nodes but some work in a 16-bit type. Inputs and
// outputs stay float32, and a Cast stands wherever the two types meet.
class Mixer {
 public:
  enum class Role : uint8_t {
    untouched,  // it computes with no float32
    free,
    fixed,  // ONNX does not allow it in that type, or it has a subgraph or a function
  };

  Mixer(Model model, DType narrow);

  // The model, with its float32 Constant nodes as weights. Places are those of its nodes.
  const Model& model() const { return model_; }
  Role role(size_t place) const { return forms_[place].role; }
  // What a value is called where it has 16 bits.
  std::string narrow_name(const std::string& name) const { return name + suffix_; }

  // Not validated. A weight's elements are shared by all the copies.
  Model mixed(const std::vector<bool>& kept);

 private:
  struct Form {
    Role role = Role::untouched;
    Node node;  // in 16 bits, reading and writing the narrow names
  };

  bool is_f32(const std::string& name) const;
  Form narrow_form(const Node& node) const;

  Model model_;
  DType narrow_;
  std::string suffix_;
  std::vector<Form> forms_;
  std::map<std::string, Tensor> weights_;  // by the name of either form, once it was needed
};

}  // namespace ulpine::precision
