#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// As hexadecimal digits, in lower case.
namespace ulpine {

std::string sha1(std::string_view bytes);
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& path);

}  // namespace ulpine
