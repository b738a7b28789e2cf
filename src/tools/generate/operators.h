#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tools/generate/bounds.h"
#include "tools/generate/generate.h"

namespace ulpine::generation {

class Step;

constexpr int64_t kFirstOpset = 13;
constexpr int64_t kLastOpset = 23;
constexpr int kHighestRank = 5;

// How to build a node around a value, its subject. Operators with one rule can often stand in for
// one another.
struct Rule {
  bool (*build)(Step&) = nullptr;  // false if the subject does not suit
  int lowest_rank = 0;
  int highest_rank = kHighestRank;
  bool takes_empty = true;
  bool takes_dynamic = true;
};

struct Operator {
  std::string_view name;
  Rule rule;
  TypeSet common = 0;   // the subject's types that runtimes implement
  TypeSet defined = 0;  // and all that the specification allows
  int since = kFirstOpset;
  int weight = 2;
  // For rules that serve several functions: the result's bounds, and where it is well behaved.
  Bounds (*image)(Bounds) = nullptr;
  Bounds domain = kUnbounded;
};

// One for each file in ops/.
std::span<const Operator> control_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> product_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> spatial_operators();

// Sorted by name.
std::span<const Operator> all_operators();
// Null if the generator lacks it.
const Operator* find_operator(std::string_view name);

// What the options allow.
class Palette {
 public:
  // Throws InputError for an unknown operator.
  explicit Palette(const GenerateOptions& options);

  TypeSet dtypes() const { return dtypes_; }
  int64_t first_opset() const { return options_.one_opset ? last_opset() : kFirstOpset; }
  int64_t last_opset() const;
  bool allows(std::string_view op) const;
  // Whether some operator takes one of the types.
  bool usable() const { return !weighted_.empty(); }
  // The share of models that may use types which runtimes seldom implement.
  double rare_share() const;
  const Operator& draw(Dice& dice) const { return *dice.pick(weighted_); }

 private:
  const GenerateOptions& options_;
  TypeSet dtypes_ = 0;
  bool has_common_types_ = false;
  std::vector<const Operator*> weighted_;
};

// The subject's types at that opset; none before the operator was defined.
TypeSet subject_types(const Operator& op, int64_t opset, bool common_only);

void set_opset(Model& model, int64_t opset);

}  // namespace ulpine::generation
