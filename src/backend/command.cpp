#include "backend/command.h"

#include <sys/wait.h>

#include <charconv>
#include <cmath>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "base/ulimits.h"
#include "frontends/onnx/value_io.h"
#include "process/failure.h"
#include "process/process.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// What test harnesses take for "skipped".
constexpr int kUnsupportedStatus = 77;

// What shells and the dynamic loader give when they cannot find or start a program.
bool lacks_a_tool(int status) {
  return WIFEXITED(status) && (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127);
}

void require_success(const std::string& program, Process& process, int status) {
  if (status == 0) return;
  if (lacks_a_tool(status)) {
    throw InputError(fmt::format("{} {}{}", program, describe_end(status),
                                 after_printing(process.take_output())),
                     "that status means that a program or a library which it needs is missing");
  }
  const Verdict verdict = WIFSIGNALED(status)                         ? Verdict::crash
                          : WEXITSTATUS(status) == kUnsupportedStatus ? Verdict::unsupported
                                                                      : Verdict::error;
  throw BackendFailure(verdict, fmt::format("{} {}", program, describe_end(status)));
}

fs::path output_file(const fs::path& folder, size_t index, const Type& type) {
  for (const std::string_view extension : {"npy", "pb"}) {
    fs::path path = folder / fmt::format("output_{}.{}", index, extension);
    // Opening anything else, such as a pipe, might never return.
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored)) return path;
  }
  throw BackendFailure(Verdict::error, fmt::format("the program did not write output_{}.{}", index,
                                                   type.sequence || type.optional ? "pb" : "npy"));
}

std::vector<Data> read_outputs(const fs::path& folder, std::span<const ValueInfo> outputs) {
  std::vector<fs::path> files(outputs.size());
  for (size_t i = 0; i < files.size(); ++i) files[i] = output_file(folder, i, outputs[i].type);
  try {
    files = arrange_by_name(files, outputs);
    std::vector<Data> values(files.size());
    for (size_t i = 0; i < files.size(); ++i) values[i] = read_value(files[i], outputs[i].type);
    return values;
  } catch (const std::runtime_error& error) {
    std::string message = error.what();
    // The folder is gone by the time that anyone reads this.
    const std::string prefix = (folder / "").string();
    for (size_t at = 0; (at = message.find(prefix)) != std::string::npos;) {
      message.erase(at, prefix.size());
    }
    throw BackendFailure(Verdict::error, message);
  }
}

std::vector<double> read_own_timings(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  std::vector<double> timings;
  std::istringstream words(read_text(path));
  for (std::string word; words >> word;) {
    double& seconds = timings.emplace_back();
    const char* end = word.data() + word.size();
    const auto [rest, error] = std::from_chars(word.data(), end, seconds);
    if (error == std::errc() && rest == end && std::isfinite(seconds) && seconds > 0) continue;
    throw BackendFailure(Verdict::error, fmt::format("seconds.txt holds {:?}, which is no time",
                                                     word.substr(0, 40)));
  }
  if (timings.empty()) throw BackendFailure(Verdict::error, "seconds.txt is empty");
  return timings;
}

}  // namespace

CommandObservation run_command(const std::string& program, const Subject& subject,
                               std::span<const Data> inputs, const WorkerLimits& limits,
                               int timed_runs) {
  const fs::path scratch = new_scratch_path();
  const fs::path model_file =
      subject.file().empty() ? scratch / subject.file_name() : absolute(subject.file());
  const fs::path input_folder = scratch / "inputs";
  const fs::path output_folder = scratch / "outputs";
  Process process({program, model_file, input_folder, output_folder}, scratch, limits,
                  Process::Talks::no, {fmt::format("ULPINE_TIMED_RUNS={}", timed_runs)});
  process.scratch();
  make_directories(input_folder);
  make_directories(output_folder);
  if (subject.file().empty()) subject.save(model_file);
  for (size_t i = 0; i < inputs.size(); ++i) {
    write_value(input_folder, fmt::format("input_{}", i), inputs[i], subject.graph().inputs.at(i));
  }

  try {
    const Stopwatch clock;
    process.start();
    require_success(program, process, process.wait(limits.timeout_seconds));
    CommandObservation observation{{.run_seconds = clock.seconds()}, process.take_peak_memory()};
    if (timed_runs > 0) observation.timings = read_own_timings(output_folder / "seconds.txt");
    observation.outputs = read_outputs(output_folder, subject.graph().outputs);
    return observation;
  } catch (const BackendFailure& failure) {
    const std::string printed = process.take_output();
    require_no_ulimit_behind(failure.what(), printed);
    return {{.verdict = failure.verdict(), .message = failure.what(), .last_output = printed}};
  }
}

}  // namespace ulpine
