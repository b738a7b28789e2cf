#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "tensor/data.h"
#include "tools/campaign/store.h"

namespace ulpine {

// A line of MT-DLComp's output_diff.txt, over all outputs laid end to end. Empty if they differ
// in size.
std::string output_diff_line(int64_t mutant, std::span<const Data> of_seed,
                             std::span<const Data> of_mutant);

// Writes output_diff.txt and compile_failures.txt, if the campaign tested mutants.
void write_mutant_lists(Store& store, const std::filesystem::path& folder);

}  // namespace ulpine
