#pragma once

#include <filesystem>
#include <string_view>

namespace ulpine {

// The folder above the one that holds the running program.
const std::filesystem::path& own_prefix();

// A file of this installation, such as "bin/ulpine-ort". Throws InputError if it is missing.
std::filesystem::path own_file(std::string_view relative);

}  // namespace ulpine
