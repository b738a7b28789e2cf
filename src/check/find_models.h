#pragma once

#include <span>
#include <string>
#include <vector>

namespace ulpine {

// Files and model folders stand for themselves. Any other folder stands for the models below it,
// sorted by path; if there are none it stands for itself, and is refused when it is loaded.
std::vector<std::string> find_models(std::span<const std::string> arguments);

// A file's name without its extension, or a folder's name.
std::string model_name(const std::string& source);

}  // namespace ulpine
