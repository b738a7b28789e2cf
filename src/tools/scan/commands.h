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

// The text of compile_commands.json.
std::vector<CompileCommand> parse_compile_commands(std::string_view text);

// What `bazel build --subcommands` prints. Commands that are not compilers' are returned too.
std::vector<CompileCommand> parse_bazel_log(std::string_view text);

}  // namespace ulpine::scan
