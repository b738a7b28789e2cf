#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/bisect/split.h"

namespace ulpine {

struct UnitTestOptions {
  std::string framework;
  bool synthetic = false;              // draw tensors from their statistics, and store none
  std::optional<int> tolerance_level;  // GraphNet's, in place of the oracle's band
  bool compiled = false;               // for torch and paddle: the target run compiles by default
};

// Throws InputError for an unknown framework, or a file in the way that ulpine did not write.
void require_unit_test(const std::filesystem::path& file, const UnitTestOptions& options);

// Writes a unittest file that needs only numpy and the framework. Returns every file written.
// Throws Unsupported if the framework's dialect cannot express the model.
std::vector<std::filesystem::path> write_unit_test(const std::filesystem::path& file,
                                                   const SplitModel& split, const Judging& judging,
                                                   const UnitTestOptions& options,
                                                   Runtime& runtime);

}  // namespace ulpine
