#pragma once

#include "tools/bench/workload.h"

namespace ulpine {

// Gives every set the inputs that it lacks: zeros, or generated ones if the case asks for them.
// With `verify`, where the oracle judges, adds sets with generated inputs in place of zeros, which
// hide most faults.
void make_up_inputs(const BenchCase& bench_case, bool verify, Runtime& runtime, Workload& workload);

bool holds_only(const Tensor& tensor, double value);

}  // namespace ulpine
