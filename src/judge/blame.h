#pragma once

#include <functional>
#include <span>

#include "judge/case.h"
#include "judge/runtime.h"

namespace ulpine {

// For a backend that has failed. Throws InputError if a dimension's name has two lengths for these
// inputs, and `passes` holds for the model without such names: then the fault is the model's.
void excuse_dimension_names(const Subject& subject, std::span<const Data> inputs,
                            const BackendSpec& backend,
                            const std::function<bool(const Subject&)>& passes);

// The same, where to pass is to give any outputs.
void excuse_dimension_names(const Subject& subject, std::span<const Data> inputs,
                            const BackendSpec& backend, Runtime& runtime);

}  // namespace ulpine
