#pragma once

#include <optional>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/reduce/reduce.h"

// What makes one fault look like many. Each case has one backend, and fails on it.
namespace ulpine {

// The case with the backend's heap poisoned, if it still ends in `verdict`. A fault that reads
// stray memory then fails alike every time, and so is reduced well and blamed on no chance pass.
std::optional<Case> with_poison(const Case& test_case, Verdict verdict, Runtime& runtime);

// It is needless if the case fails in the very same way without.
void drop_needless_poison(Reduction& reduction, Runtime& runtime);

// The first of several nodes that fails by itself. What the others make of its wrong values or
// shapes, such as an error or a crash, is no fault of their own.
std::optional<Case> node_that_fails_alone(const Case& test_case, Runtime& runtime);

// A model that only reshapes one of the case's values, if the backend gets even that wrong. One
// that computes 64-bit types in 32 bits has one fault, and not one in every operator.
std::optional<Case> value_that_is_lost(const Case& test_case, Runtime& runtime);

}  // namespace ulpine
