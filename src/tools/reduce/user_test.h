#pragma once

#include <filesystem>
#include <string>

#include "judge/case.h"
#include "judge/runtime.h"

namespace ulpine {

// Writes the case, and the correct answer as output_N, into an empty folder. Returns that answer.
std::vector<Data> save_with_answer(const Case& test_case, const std::filesystem::path& folder,
                                   Runtime& runtime);

struct TestRun {
  int wait_status = 0;  // 0 says that the case still fails
  std::string ending;   // "exited with status 1"
  std::string last_output;
};

// Runs a shell command with the folder of the case as one more argument.
TestRun run_user_test(const std::string& command, const Case& test_case, Runtime& runtime,
                      double timeout_seconds);

}  // namespace ulpine
