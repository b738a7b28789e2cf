#include "backend/timed_program.h"

#include <algorithm>

#include "backend/command.h"
#include "backend/launch.h"
#include "backend/threads.h"
#include "backend/worker.h"
#include "base/error.h"
#include "base/memory.h"

namespace ulpine {

TimedProgram::TimedProgram(BackendSpec spec, const WorkerLimits& limits)
    : spec_(std::move(spec)), limits_(limits), command_(launch_command(spec_)) {
  if (limits_.memory_bytes == 0) limits_.memory_bytes = available_memory();
  limits_.threads = threads_for(spec_, limits_.threads);
  files_.insert(command_.begin(), command_.end());
  if (backend_kind(spec_.name).worker == BackendKind::Worker::command) {
    description_.product = std::filesystem::path(command_.front()).filename();
    return;
  }
  worker_ = std::make_unique<Worker>(command_, limits_);
  description_ = worker_->describe(spec_);
  validate(spec_, description_);
  if (!description_.can("time")) refuse("backend \"{}\" cannot time itself", to_string(spec_));
  files_.insert(worker_->source_files().begin(), worker_->source_files().end());
  for (const Descendant& process : worker_->process().descendants()) {
    files_.merge(loaded_code(process.pid));
  }
}

TimedProgram::~TimedProgram() = default;

Outcome TimedProgram::start(const Model& model, std::span<const Data> inputs) {
  model_ = &model;
  inputs_ = inputs;
  if (!worker_) return run();
  Outcome outcome;
  const Stopwatch clock;
  attempt(*worker_, outcome, [&] { worker_->compile(spec_, model, inputs, false, true); });
  const double compile_seconds = clock.seconds();
  if (outcome.verdict == Verdict::ok) outcome = run();
  outcome.compile_seconds = compile_seconds;
  start_memory_ = take_peak_memory();
  return outcome;
}

Outcome TimedProgram::run() { return run(inputs_); }

Outcome TimedProgram::run(std::span<const Data> inputs) {
  if (!worker_) return run_command(command_.front(), *model_, inputs, limits_);
  Outcome outcome;
  const Stopwatch clock;
  attempt(*worker_, outcome, [&] { outcome.outputs = worker_->run(inputs); });
  outcome.run_seconds = clock.seconds();
  return outcome;
}

TimedRuns TimedProgram::time(int runs, double expected_seconds) {
  constexpr double kSlowest = 10;  // times what is expected
  if (!worker_) return time_command(runs, kSlowest * expected_seconds);
  TimedRuns timed{.clock = "worker"};
  const std::map<pid_t, ThreadTime> before = threads();
  attempt(*worker_, timed,
          [&] { timed.timings = worker_->time(inputs_, runs, kSlowest * expected_seconds); });
  timed.threads = threads();
  for (auto& [thread, time] : timed.threads) {
    const auto earlier = before.find(thread);
    if (earlier == before.end()) continue;
    time = {time.running - earlier->second.running, time.waiting - earlier->second.waiting};
  }
  timed.peak_memory = take_peak_memory();
  return timed;
}

TimedRuns TimedProgram::time_command(int runs, double extra_seconds) {
  WorkerLimits limits = limits_;
  limits.timeout_seconds += extra_seconds;
  const CommandOutcome outcome = run_command(command_.front(), *model_, inputs_, limits, runs);
  // One that times itself may have run elsewhere, so its memory here says nothing.
  if (!outcome.timings.empty()) return {outcome, "command"};
  TimedRuns timed{outcome, "process", outcome.peak_memory};
  timed.timings = {outcome.run_seconds};
  return timed;
}

size_t TimedProgram::take_peak_memory() {
  size_t exact = 0;
  for (const Descendant& process : worker_->process().descendants()) {
    exact += take_resident_peak(process.pid);
  }
  // Sampling also sees children that have ended, such as a compiler.
  return std::max(exact, worker_->process().take_peak_memory());
}

std::map<pid_t, ThreadTime> TimedProgram::threads() {
  std::map<pid_t, ThreadTime> all;
  for (const Descendant& process : worker_->process().descendants()) {
    all.merge(thread_times(process.pid));
  }
  return all;
}

}  // namespace ulpine
