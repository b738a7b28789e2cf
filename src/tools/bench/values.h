#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/bench/fetch/transfer.h"

namespace ulpine {

inline constexpr std::string_view kIgnoredOutput = "(ignored)";

// Rewrites the values of --input or --expected_output as literals and local files of one value
// each, which read_arguments() takes. A folder or an archive gives its files PREFIX_N.npy.
// Arrays that share a file are copied into `scratch`. Throws InputError.
std::vector<std::string> local_values(std::span<const std::string> values, std::string_view prefix,
                                      const std::filesystem::path& base,
                                      const std::filesystem::path& scratch,
                                      const TransferLimits& limits);

}  // namespace ulpine
