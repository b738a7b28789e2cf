#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tensor/data.h"

namespace ulpine {

// A line of MT-DLComp's output_diff.txt, over all outputs laid end to end. Empty if they differ
// in size.
std::string output_diff_line(int64_t mutant, std::span<const Data> of_seed,
                             std::span<const Data> of_mutant);

}  // namespace ulpine
