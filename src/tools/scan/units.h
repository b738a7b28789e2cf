#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tools/scan/rewrite.h"

namespace ulpine::scan {

// One file to scan.
struct Unit {
  std::filesystem::path file;       // absolute
  std::filesystem::path directory;  // where its command runs
  Recipe recipe;                    // without a language if the file is LLVM IR
  std::string problem;              // why it cannot be compiled, if that is known already
  std::string hint;

  auto operator<=>(const Unit&) const = default;
};

struct Selection {
  Words inputs;  // databases or their folders, logs, sources and IR
  Words flags;   // added to each command
  Words only;    // parts of paths, or patterns with * and ?
  Words exclude;
  std::vector<std::pair<std::string, std::string>> moves;  // a folder's old and new path
};

struct Units {
  std::vector<Unit> units;
  size_t left_out = 0;  // by `only` and `exclude`, or for their language
  std::string warning;
};

// Throws InputError if an input is malformed, or leaves nothing to scan.
Units gather_units(const Selection& selection);

}  // namespace ulpine::scan
