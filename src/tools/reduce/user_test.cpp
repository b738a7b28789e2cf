#include "tools/reduce/user_test.h"

#include <fmt/format.h>

#include "base/memory.h"
#include "frontends/onnx/model_folder.h"
#include "judge/fallback.h"
#include "judge/folders/case_io.h"
#include "process/failure.h"
#include "process/process.h"
#include "reference/reference.h"

namespace ulpine {

std::vector<Data> save_with_answer(const Case& test_case, const std::filesystem::path& folder,
                                   Runtime& runtime) {
  save_case(test_case, folder);
  const Model& model = test_case.subject->model();
  const ReferenceResult answer = run_reference(
      model, inputs_of(test_case, test_case.samples.front()), runtime_fallback(runtime.pool()));
  write_values(folder, "output", answer.outputs, model.graph.outputs);
  return answer.outputs;
}

TestRun run_user_test(const std::string& command, const Case& test_case, Runtime& runtime,
                      double timeout_seconds) {
  const std::filesystem::path scratch = new_scratch_path();
  const std::filesystem::path folder = scratch / "case";
  // The path goes in as an argument, and so is never read as shell text.
  Process process({"/bin/sh", "-c", command + " \"$1\"", "sh", folder}, scratch,
                  {.timeout_seconds = timeout_seconds,
                   .memory_bytes = memory_limit(),
                   .threads = runtime.environment().threads},
                  Process::Talks::no,
                  {fmt::format("{}={}", kTrustedCaseVariable, folder.string())});
  process.scratch();
  save_with_answer(test_case, folder, runtime);
  try {
    process.start();
    const int status = process.wait(timeout_seconds);
    return {status, describe_end(status), process.take_output()};
  } catch (const BackendFailure& failure) {
    return {-1, failure.what(), process.take_output()};
  }
}

}  // namespace ulpine
