#pragma once

#include <functional>
#include <set>
#include <vector>

#include "base/random.h"
#include "judge/exercise/our_choices.h"

namespace ulpine {

// Changes how inputs are generated: where the elements of some lie, or the size of a dimension.
using InputChange = std::function<void(GivenInputs&, Random&)>;

// One value throughout may be the only way into a branch. As a cure for NaN it would be too easy:
// zeros pass most models, and test none.
enum class ConstantFloats : uint8_t { allowed, forbidden };

// The changes to `inputs`, and to our sizes, that are worth a try, the mildest first.
// `thresholds` are the numbers that the model was seen to compare values with.
std::vector<InputChange> list_input_changes(const Model& model, const OurChoices& choices,
                                            const Names& inputs, const std::set<double>& thresholds,
                                            ConstantFloats constant_floats);

}  // namespace ulpine
