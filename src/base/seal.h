#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Telling a file that is still as ulpine wrote it from one that someone has edited.
namespace ulpine {

// 16 hexadecimal digits. Files hold these, so it must never change. It is no proof against forgery.
std::string checksum_text(std::string_view bytes);

// The text with its checksum in a last line, between the language's marks for a comment.
std::string sealed(std::string text, std::string_view open, std::string_view close = {});

enum class Seal { absent, intact, broken };
Seal seal_of(std::string_view text);

// For a format without comments. The checksum is kept in an extended attribute or, where the file
// system has none, in a hidden file beside it. These throw InputError.
void write_sealed_outside(const std::filesystem::path& file, std::string_view text);
Seal outer_seal_of(const std::filesystem::path& file);

}  // namespace ulpine
