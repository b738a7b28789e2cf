#include "backend/runner.h"

#include <fmt/format.h>

#include "backend/command.h"
#include "backend/description_wire.h"
#include "backend/launch.h"
#include "backend/requests.h"
#include "backend/worker.h"
#include "ir/types.h"
#include "process/failure.h"

namespace ulpine {
namespace {

bool is_fatal(Verdict verdict) { return verdict == Verdict::crash || verdict == Verdict::timeout; }

}  // namespace

Runner::Runner(WorkerPool& pool, BackendSpec spec, const Subject& subject, RunOptions options)
    : pool_(pool),
      spec_(std::move(spec)),
      description_(pool.describe(spec_)),
      subject_(subject),
      options_(options) {
  options_.dump_ir = options.dump_ir && description_.can("dump_ir");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the spec was found valid when the worker was taken
Runner::~Runner() { release_worker(); }

Observation Runner::run(std::span<const Data> inputs) {
  Observation observation = run_as_specified(inputs);
  if (observation.verdict != Verdict::unsupported) return observation;
  // Unoptimised, the device may take a node that does nothing.
  if (observation.message.starts_with(kAllOnProcessor)) return observation;

  // What it can run unoptimised, it does not lack: an optimisation made something that it lacks.
  const BackendSpec plain = unoptimised(spec_, description_);
  if (plain == spec_) return observation;
  if (!unoptimised_) unoptimised_ = std::make_unique<Runner>(pool_, plain, subject_);
  if (unoptimised_->run_as_specified(inputs).verdict == Verdict::ok) {
    observation.verdict = Verdict::error;
    observation.message += fmt::format(" (but {} runs this model)", to_string(plain));
  }
  return observation;
}

Observation Runner::run_after(std::span<const std::vector<Data>> earlier,
                              std::span<const Data> inputs) {
  for (const std::vector<Data>& before : earlier) run(before);
  return run(inputs);
}

Observation Runner::run_as_specified(std::span<const Data> inputs) {
  if (backend_kind(spec_.name).worker == BackendKind::Worker::command) {
    return run_command(launch_command(spec_).front(), subject_, inputs, pool_.limits());
  }
  Observation observation = run_in_worker(inputs);
  // An earlier model may have leaked or corrupted memory: blame this one only in a new worker.
  if (observation.verdict == Verdict::crash && served_others_) {
    worker_ = pool_.new_worker(spec_);
    served_others_ = false;
    compiled_.reset();
    observation = run_in_worker(inputs);
  }
  return observation;
}

Observation Runner::run_in_worker(std::span<const Data> inputs) {
  const bool compiles =
      !compiled_ || (description_.can("static_shapes") && shapes_of(inputs) != compiled_shapes_);
  if (compiles) compile(inputs);
  Observation observation = *compiled_;
  compiled_->compile_seconds = 0;
  if (observation.verdict != Verdict::ok) return observation;

  attempt(*worker_, observation, [&] { execute(inputs, observation); });
  if (compiles && options_.dump_ir && !is_fatal(observation.verdict)) dump_ir(observation);
  if (is_fatal(observation.verdict)) {
    worker_.reset();
    compiled_.reset();
  }
  return observation;
}

void Runner::compile(std::span<const Data> inputs) {
  if (!worker_) {
    worker_ = pool_.take_worker(spec_);
    served_others_ = worker_->compilations() > 0;
  }
  compiled_.reset();
  worker_->describe(spec_);
  Observation observation;
  const Stopwatch clock;
  attempt(*worker_, observation, [&] {
    observation.placement = worker_->compile(spec_, subject_, inputs, options_.dump_ir, false,
                                             options_.may_move_weights);
  });
  observation.compile_seconds = clock.seconds();
  if (is_fatal(observation.verdict)) worker_.reset();
  compiled_ = std::move(observation);
  compiled_shapes_ = shapes_of(inputs);
  if (compiled_->verdict != Verdict::ok) release_worker();
}

void Runner::execute(std::span<const Data> inputs, Observation& observation) {
  const Stopwatch clock;
  observation.outputs = worker_->run(inputs);
  observation.run_seconds = clock.seconds();
  require_all_outputs(subject_, observation.outputs);
  if (options_.timed_runs > 0 && description_.can("time")) {
    observation.timings = worker_->time(inputs, options_.timed_runs, 0);
  }
}

void Runner::dump_ir(Observation& observation) {
  Observation dump;
  attempt(*worker_, dump, [&] { observation.ir = worker_->dump_ir(); });
  // The outputs stand, unless the worker is lost.
  if (is_fatal(dump.verdict)) observation = dump;
  if (dump.verdict != Verdict::ok) observation.ir = {{"dump-failed.txt", dump.message}};
}

// One that an exception left in the middle of a compilation is not fit for reuse.
void Runner::release_worker() {
  if (!worker_ || !compiled_) return;
  worker_->tidy();
  pool_.give_back(spec_, std::move(worker_));
}

}  // namespace ulpine
