#pragma once

#include "judge/case.h"

namespace ulpine {

// The same case, without what exporters note of their user's machine: doc strings, metadata, and
// the home folder in names. A mutant stays one.
Case anonymous(Case test_case);

}  // namespace ulpine
