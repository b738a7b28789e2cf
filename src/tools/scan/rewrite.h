#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tools/scan/commands.h"

namespace ulpine::scan {

// What matters to clang's front end in a command for nvcc, gcc, clang or a wrapper of them.
struct Recipe {
  std::string source;     // as the command spells it; empty if it compiles nothing
  std::string language;   // "c", "c++" or "cuda"; empty for any other
  Words flags;            // only known ones are kept, so none can write a file or load code
  Words archs;            // those that it compiles for, such as "sm_90", oldest first; or "all"
  bool by_clang = false;  // or else CUDA is nvcc's
  Words nvcc_macros;      // that its flags make nvcc define
  std::string nvcc;       // the compiler, if it is nvcc
  std::string cuda_path;  // if the command names one

  auto operator<=>(const Recipe&) const = default;
};

// Gives the text of a response file.
using ReadResponse = std::function<std::string(const std::string& name)>;

// Throws InputError.
Recipe rewrite(const CompileCommand& command, const ReadResponse& read_response);

// By its extension; empty if it is not C, C++ or CUDA.
std::string language_of_file(std::string_view file);

// "sm_90" for "90", "compute_90" or "sm_90"; empty if it is none of these.
std::string architecture_named(std::string_view text);

}  // namespace ulpine::scan
