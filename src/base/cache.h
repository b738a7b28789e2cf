#pragma once

#include <filesystem>

namespace ulpine {

// Ours in XDG_CACHE_HOME or the home folder. It may not exist.
std::filesystem::path cache_root();

// One in that, which is made. Throws InputError.
std::filesystem::path cache_folder(const char* kind);

}  // namespace ulpine
