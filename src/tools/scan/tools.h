#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/scan/units.h"

namespace ulpine::scan {

// LLVM and our passes, in ulpine's cache.
struct Tools {
  std::filesystem::path folder;
  std::filesystem::path source;  // scan/, where it is installed
  std::filesystem::path llvm;
  std::vector<std::filesystem::path> plugins;  // the user's, as libraries

  std::filesystem::path analyser() const { return folder / "bin/ulpine-scan"; }
  std::filesystem::path passes() const { return folder / "lib/libulpine-passes.so"; }
};

// Installs and builds what is missing, by `script`, which reports on stderr. Plugins that are
// source files are built too. Throws InputError.
Tools set_up_tools(const std::filesystem::path& script, const Words& plugins);

// The folder of a toolkit's headers, or an empty path.
std::filesystem::path cuda_headers_in(const std::filesystem::path& toolkit);

struct CudaChoice {
  std::filesystem::path headers;  // empty to look for them
  std::string arch;               // empty for each command's own
};

struct ClangCommand {
  Words words;          // all but the output files
  Words as_nvcc;        // more flags, with which the code takes clang for nvcc
  Words libraries;      // folders of headers that are not the user's
  std::string warning;  // if the command's own toolkit is missing
};

ClangCommand clang_command(const Unit& unit, const Tools& tools, const CudaChoice& cuda);

// False too for what cannot be read.
bool is_there(const std::filesystem::path& path);

}  // namespace ulpine::scan
