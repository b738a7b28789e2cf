#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reading the commands that a build ran. These touch no file and run nothing. They throw
// InputError.
namespace ulpine::scan {

using Words = std::vector<std::string>;

struct CompileCommand {
  std::string directory;
  std::string file;  // empty if only the words say it
  Words words;
};

// By a shell's rules for quotes and backslashes. Nothing is expanded.
Words split_words(std::string_view text);

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Knows x86_64-linux-gnu-g++-12 and crosstool_wrapper_driver_is_not_gcc, but not ccache or CC=gcc.
bool is_compiler(std::string_view word);

// The part of a shell's command line that compiles `file`.
Words compiling_part(std::string_view script, const std::string& file);

// The text of compile_commands.json.
std::vector<CompileCommand> parse_compile_commands(std::string_view text);

// What `bazel build --subcommands` prints. Commands that are not compilers' are returned too.
std::vector<CompileCommand> parse_bazel_log(std::string_view text);

}  // namespace ulpine::scan
