#pragma once

#include <functional>

#include "check/case.h"
#include "check/harness.h"
#include "check/result.h"

namespace ulpine {

// Runs every backend of the case on every sample and judges what it gives. Each compiles once, and
// all share a sample's oracle. `on_sample` is called with the index of each before it is begun.
// Throws InputError if the model is invalid for its inputs, whatever a backend made of them.
Result judge(const Case& subject, Harness& harness,
             const std::function<void(size_t)>& on_sample = {});

// The first of judge()'s trials with the gravest verdict.
BackendTrial judge_gravest(const Case& subject, Harness& harness);

// The result for a valid model that ulpine cannot even load.
Result unsupported_result(std::span<const BackendSpec> backends, std::string_view lacked,
                          Harness& harness);

// The part of the case that shows the findings of one backend, as BackendTrial::backend names it.
Case failing_part(const Case& subject, const Result& result, std::string_view backend);

}  // namespace ulpine
