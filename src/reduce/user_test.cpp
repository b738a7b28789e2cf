#include "reduce/user_test.h"

#include <fmt/format.h>

#include "backend/failure.h"
#include "backend/process.h"
#include "base/memory.h"
#include "check/case_io.h"
#include "check/fallback.h"
#include "graph/model_folder.h"
#include "reference/reference.h"

namespace ulpine {

std::vector<Data> save_with_answer(const Case& subject, const std::filesystem::path& folder,
                                   Harness& harness) {
  save_case(subject, folder);
  const Model& model = *subject.model;
  const ReferenceResult answer = run_reference(model, inputs_of(subject, subject.samples.front()),
                                               runtime_fallback(harness.pool()));
  write_values(folder, "output", answer.outputs, model.graph.outputs);
  return answer.outputs;
}

TestRun run_user_test(const std::string& command, const Case& subject, Harness& harness,
                      double timeout_seconds) {
  const std::filesystem::path scratch = new_scratch_path();
  const std::filesystem::path folder = scratch / "case";
  // The path goes in as an argument, and so is never read as shell text.
  Process process({"/bin/sh", "-c", command + " \"$1\"", "sh", folder}, scratch,
                  {.timeout_seconds = timeout_seconds,
                   .memory_bytes = memory_limit(),
                   .threads = harness.environment().threads},
                  Process::Talks::no,
                  {fmt::format("{}={}", kTrustedCaseVariable, folder.string())});
  process.scratch();
  save_with_answer(subject, folder, harness);
  try {
    process.start();
    const int status = process.wait(timeout_seconds);
    return {status, describe_end(status), process.take_output()};
  } catch (const BackendFailure& failure) {
    return {-1, failure.what(), process.take_output()};
  }
}

}  // namespace ulpine
