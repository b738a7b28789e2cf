#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "inputs/dimensions.h"
#include "inputs/inputs.h"
#include "ir/slice.h"

namespace ulpine {

// What ulpine made up for one sample, as the user had left it open, and what depends on that.
class OurChoices {
 public:
  OurChoices(const Model& model, const GivenInputs& given);

  // The dynamic dimensions that nothing fixed, with the sizes that they got.
  const std::map<std::string, int64_t, std::less<>>& sizes() const { return shapes_.guessed; }
  // The generated inputs whose elements reach any of these values of the main graph.
  Names inputs_behind(std::span<const std::string> values) const;
  // Of those, the floats that are no divisors, so that smaller ones tend to give smaller values.
  Names factors_behind(std::span<const std::string> values) const;
  // Whether other elements or sizes of ours could change any of them.
  bool decide(std::span<const std::string> values) const;
  // Whether a node that refuses its operands might take them with other choices.
  bool could_suit(const Node& node) const;
  // Whether an output that is empty might not be with other choices.
  bool could_fill(const ValueInfo& output) const;
  // A constant with NaN that the value is computed from. Empty if there is none.
  std::string nan_constant_behind(const std::string& value) const;

 private:
  const Model& model_;
  Names generated_;
  Dataflow dataflow_;
  ChosenShapes shapes_;
};

// The computed values of the main graph that decide shapes, and follow from more than shapes: the
// durations of a speech model, say.
Names size_deciders(const Model& model);

}  // namespace ulpine
