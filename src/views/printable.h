#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ulpine {

// One line of valid UTF-8 that a terminal or an XML parser takes as mere text. Control characters,
// marks that reorder text and bytes that are not UTF-8 are spelled out, as in "\x1b".
std::string printable(std::string_view text);

// Of valid UTF-8.
inline bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
size_t characters_in(std::string_view text);

// Each line of `text` made printable, indented and ended. Blank lines are dropped.
std::string printable_lines(std::string_view text, std::string_view indent);

// "ulpine check 'my model.onnx'": printable, and a shell reads the same words back from it.
std::string ulpine_command(std::span<const std::string> words);
// The path in a form that cannot be taken for an option.
std::string as_operand(const std::string& path);

// "1 model", "1,200 models"
std::string counted(long long count, std::string_view noun);
// "1,200"
std::string grouped(long long count);

}  // namespace ulpine
