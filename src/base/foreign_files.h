#pragma once

#include <filesystem>
#include <string_view>

// For a file that is not what was wanted. If its name or its first bytes tell of a format that we
// do not read, these throw an InputError that names the format and the way in.
namespace ulpine {

void refuse_foreign_model(const std::filesystem::path& path, std::string_view bytes);
void refuse_foreign_values(const std::filesystem::path& path, std::string_view bytes);

}  // namespace ulpine
