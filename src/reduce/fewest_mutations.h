#pragma once

#include <functional>

#include "check/case.h"

namespace ulpine {

// `subject` is a mutant that fails. Gives one with as few of its mutations as `fails` allows, which
// may be none. `fails` is called from up to `lanes` threads, which never changes the result.
Case fewest_mutations(const Case& subject, int lanes,
                      const std::function<bool(const Case&)>& fails);

}  // namespace ulpine
