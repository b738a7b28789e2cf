#pragma once

#include <functional>
#include <optional>

#include "tools/campaign/attempt.h"
#include "tools/reduce/reduce.h"

// From a test that failed to a fault that is worth a report.
namespace ulpine {

// A compiler may refuse to work without a pass, or with passes in an order that nobody uses.
bool is_disallowed(const Attempt& failed, Runtime& runtime);

// Gives nothing if the case does not fail.
using ReduceCase = std::function<std::optional<Reduction>(const Case&)>;
// Reduces the case, and then whatever in root_cause.h explains the result.
std::optional<Reduction> reduce_to_root(const Case& test_case, Verdict verdict,
                                        const ReduceCase& reduce, Runtime& runtime);

// The reduction if it fails again in new workers, or else the whole test if that does. `renewed`
// replaces the runtime that it gave before. The result's assessment may need the last.
std::optional<Reduction> confirm(std::optional<Reduction> reduction, const Attempt& failed,
                                 const std::function<Runtime&()>& renewed);

}  // namespace ulpine
