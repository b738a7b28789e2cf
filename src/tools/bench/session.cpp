#include "tools/bench/session.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/installed.h"
#include "backend/stored_spec.h"
#include "base/digest.h"
#include "base/error.h"
#include "judge/trial.h"
#include "tools/bench/fetch/fetch.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// The files that a suite's spec names are looked for beside the suite first.
BackendSpec as_launched(BackendSpec spec, const BenchCase& bench_case) {
  for (auto& [key, values] : spec.options) {
    if (!is_location(key) && key != "class") continue;
    const std::string beside = fs::absolute(bench_case.base / option_text(spec, key));
    const std::string file = file_of_class(beside);
    std::error_code absent;
    if (!bench_case.base.empty() && fs::exists(file, absent)) values = {beside};
  }
  if (spec.name == "iree" && !bench_case.function.empty()) {
    spec.options.try_emplace("function", std::vector{bench_case.function});
  }
  return spec;
}

// Scripts by content, and large libraries by size and time.
std::string stamp_of(const fs::path& file) {
  constexpr uintmax_t kLargestRead = 1 << 20;
  std::error_code absent;
  if (!fs::is_regular_file(file, absent)) return {};
  const uintmax_t size = fs::file_size(file, absent);
  return size <= kLargestRead
             ? sha256_of_file(file)
             : fmt::format("{}@{}", size,
                           fs::last_write_time(file, absent).time_since_epoch().count());
}

}  // namespace

BenchSession::BenchSession(const BenchSettings& settings)
    : settings_(settings), runtime_(settings.limits, 1) {}

void BenchSession::prepare(const BenchCase& bench_case, const BackendSpec& backend) {
  fresh_program(as_launched(backend, bench_case));
}

BenchResult BenchSession::run(const BenchCase& bench_case, const BackendSpec& backend,
                              std::span<const BenchResult> earlier, const ShowBenchStep& show) {
  show("starting");
  const BackendSpec spec = as_launched(backend, bench_case);
  std::unique_ptr<TimedProgram>& program = fresh_program(spec);
  BenchResult result{.name = bench_case.name,
                     .model = shown_location(bench_case.model),
                     .threads = program->threads_allowed(),
                     .trial = blank_trial(backend, program->description())};
  show("loading");
  try {
    result.case_digest = workload_of(bench_case).digest;
  } catch (const Unsupported& lack) {
    record_our_lack(result.trial, lack.what());
    return result;
  }
  if (workload_.compiled && spec.name != "iree" && spec.name != "command") {
    record_failure(result.trial, {.verdict = Verdict::unsupported,
                                  .message = "only iree and command backends can run a .vmfb"});
    result.trial.hint = "use -b iree";
    return result;
  }
  const auto lacks_outputs = [](const DataSet& set) { return set.expected.empty(); };
  if (workload_.compiled && settings_.verify &&
      std::ranges::any_of(workload_.sets, lacks_outputs)) {
    throw InputError("a compiled module can be verified only against stored outputs",
                     "give --expected_output, or expected_outputs in the suite");
  }
  result.digest = digest_of(bench_case, backend, *program);
  const auto old = std::ranges::find_if(earlier, [&](const BenchResult& each) {
    return each.same_benchmark(result) && each.digest == result.digest && each.metrics;
  });
  // No digest covers all that a backend reads, so a timing is kept but a verdict never is.
  if (old != earlier.end()) {
    result.metrics = old->metrics;
    result.origin = old->origin;
    result.reused = true;
  }
  const std::unique_ptr<TimedProgram> used = std::move(program);
  run_benchmark({bench_case, workload_, settings_, spec}, *used, runtime_, show, result);
  return result;
}

TimeRatio BenchSession::race(const BenchCase& bench_case, const BackendSpec& backend,
                             const BackendSpec& baseline, double limit) {
  const Workload& workload = workload_of(bench_case);
  const auto entrant = [&](const BackendSpec& spec, bool is_baseline) -> Entrant {
    return {[this, spec = as_launched(spec, bench_case)] { return std::move(fresh_program(spec)); },
            *workload.subject, workload.timed().inputs, is_baseline};
  };
  return ulpine::race(entrant(backend, false), entrant(baseline, true), settings_.min_time, limit);
}

std::unique_ptr<TimedProgram>& BenchSession::fresh_program(const BackendSpec& spec) {
  std::unique_ptr<TimedProgram>& program = fresh_[to_string(spec)];
  if (!program) {
    program = std::make_unique<TimedProgram>(
        spec, WorkerLimits{settings_.limits.timeout_seconds, settings_.limits.memory_bytes,
                           environment().threads});
  }
  return program;
}

const Workload& BenchSession::workload_of(const BenchCase& bench_case) {
  if (loaded_ == &bench_case) return workload_;
  loaded_ = nullptr;
  workload_ = {};
  workload_ = load_workload(
      bench_case,
      {settings_.most_download_bytes, settings_.limits.timeout_seconds, settings_.verify},
      settings_.verify, settings_.load_program, runtime_);
  loaded_ = &bench_case;
  return workload_;
}

std::string BenchSession::digest_of(const BenchCase& bench_case, const BackendSpec& spec,
                                    const TimedProgram& program) const {
  std::vector<std::string> parts{
      workload_.digest,
      to_string(spec),
      program.description().version,
      settings_.verify ? describe(bench_case.verify) : "unverified",
      fmt::format("{} {}", settings_.min_time.seconds, settings_.min_time.runs),
      fmt::format("{} {} {}", environment().ulpine, environment().processor,
                  environment().threads)};
  for (const std::string& file : program.files()) parts.push_back(stamp_of(file_of_class(file)));
  // Files come in the order of their paths, which may change with where the tree lies.
  std::ranges::sort(parts);
  return sha256(fmt::format("{}", fmt::join(parts, "\n")));
}

}  // namespace ulpine
