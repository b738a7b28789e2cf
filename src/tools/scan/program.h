#pragma once

#include <filesystem>
#include <string>

#include "tools/scan/commands.h"

namespace ulpine::scan {

struct Finished {
  int status = 0;        // -1 if it did not exit by itself
  std::string accident;  // "crashed (Segmentation fault)" or "took more than 600 s"
  std::string output;    // the start of it
  double cpu_seconds = 0;
};

struct Launch {
  Words words;
  std::filesystem::path directory;
  double timeout_seconds = 0;   // 0 for none
  bool captures_errors = true;  // or else they go to our own stderr
};

// Runs a program directly, with no shell. Throws InputError if it cannot be started.
Finished run_program(const Launch& launch);

}  // namespace ulpine::scan
