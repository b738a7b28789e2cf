#pragma once

#include "judge/case.h"
#include "judge/judge.h"
#include "judge/runtime.h"

// Generated inputs must put the model to work: a branch that never runs, or an output that is NaN
// or empty, hides any fault. The searches here run only the reference, and depend only on the seed.
namespace ulpine {

// Changes the samples whose generated inputs give NaN, where it finds better ones. Says if it did.
bool avoid_nan(Case& test_case, Runtime& runtime);

// Does that, and adds samples until every branch and loop has run, every boolean input has had both
// values, and every output has had elements. Case::unreached names what no inputs were found for.
// Says if the samples changed.
bool exercise(Case& test_case, Runtime& runtime);

// The same for a case whose first sample is to be stored, and so to count as the user's. Warns of
// what that one misses, and throws InputError if it would test nothing.
void exercise_for_mutants(Case& seed, Runtime& runtime);

// The same as exercise() and then judge(). It saves the former's run of the reference where the
// result shows that the first inputs were good, as they are for most models.
Result exercise_and_judge(Case& test_case, Runtime& runtime, const JudgeOptions& options = {});

}  // namespace ulpine
