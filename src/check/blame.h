#pragma once

#include <functional>
#include <span>

#include "check/case.h"
#include "check/harness.h"

namespace ulpine {

// For a backend that has failed. Throws InputError if a dimension's name has two lengths for these
// inputs, and `passes` holds for the model without such names: then the fault is the model's.
void excuse_dimension_names(const Model& model, std::span<const Data> inputs,
                            const BackendSpec& backend,
                            const std::function<bool(const Model&)>& passes);

// The same, where to pass is to give any outputs.
void excuse_dimension_names(const Model& model, std::span<const Data> inputs,
                            const BackendSpec& backend, Harness& harness);

}  // namespace ulpine
