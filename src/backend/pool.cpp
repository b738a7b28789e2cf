#include "backend/pool.h"

#include <algorithm>
#include <mutex>

#include "backend/command.h"
#include "backend/failure.h"
#include "backend/launch.h"
#include "backend/worker.h"
#include "base/error.h"
#include "base/memory.h"

namespace ulpine {
namespace {

using InputSets = std::span<const std::vector<Data>>;

bool is_command(const BackendSpec& spec) {
  return backend_kind(spec.name).worker == BackendKind::Worker::command;
}

bool is_fatal(Verdict verdict) { return verdict == Verdict::crash || verdict == Verdict::timeout; }

bool same_shapes(const std::vector<Data>& first, const std::vector<Data>& second) {
  return std::ranges::equal(first, second, [](const Data& a, const Data& b) {
    return a.kind == b.kind && a.tensor.shape() == b.tensor.shape() &&
           std::ranges::equal(a.items, b.items, {}, &Tensor::shape, &Tensor::shape);
  });
}

// Runs `step`, and records in `outcome` how it failed.
template <typename Step>
void attempt(Worker& worker, Outcome& outcome, const Step& step) {
  try {
    step();
  } catch (const BackendFailure& failure) {
    outcome.verdict = failure.verdict();
    outcome.message = failure.what();
    outcome.last_output = worker.take_output();
    outcome.outputs.clear();
  }
}

struct Job {
  const BackendSpec& spec;
  const Description& description;
  const Model& model;
  RunOptions options;
};

void run_once(Worker& worker, const Job& job, std::span<const Data> inputs, Outcome& outcome) {
  const Stopwatch clock;
  outcome.outputs = worker.run(inputs);
  outcome.run_seconds = clock.seconds();
  if (outcome.outputs.size() != job.model.graph.outputs.size()) {
    throw BackendFailure(Verdict::error,
                         fmt::format("the backend gave {} outputs for the model's {}",
                                     outcome.outputs.size(), job.model.graph.outputs.size()));
  }
  if (job.options.timed_runs > 0 && job.description.can("time")) {
    outcome.timings = worker.time(inputs, job.options.timed_runs);
  }
}

// Compiles once, and runs leading input sets until one needs another compilation or worker.
std::vector<Outcome> run_batch(Worker& worker, const Job& job, InputSets input_sets) {
  size_t count = 1;
  while (count < input_sets.size() &&
         (!job.description.can("static_shapes") || same_shapes(input_sets[0], input_sets[count]))) {
    ++count;
  }
  const bool dump_ir = job.options.dump_ir && job.description.can("dump_ir");
  Outcome compiled;
  const Stopwatch clock;
  attempt(worker, compiled, [&] { worker.compile(job.spec, job.model, input_sets[0], dump_ir); });
  const double compile_seconds = clock.seconds();

  std::vector<Outcome> outcomes(count, compiled);
  outcomes[0].compile_seconds = compile_seconds;
  for (size_t i = 0; i < count && compiled.verdict == Verdict::ok; ++i) {
    Outcome& outcome = outcomes[i];
    attempt(worker, outcome, [&] { run_once(worker, job, input_sets[i], outcome); });
    if (i == 0 && dump_ir && !is_fatal(outcome.verdict)) {
      Outcome dump;
      attempt(worker, dump, [&] { outcome.ir = worker.dump_ir(); });
      // The outputs stand, unless the worker is lost.
      if (is_fatal(dump.verdict)) outcome = dump;
      if (dump.verdict != Verdict::ok) outcome.ir = {{"dump-failed.txt", dump.message}};
    }
    if (is_fatal(outcome.verdict)) {
      outcomes.resize(i + 1);
      break;
    }
  }
  return outcomes;
}

}  // namespace

class WorkerPool::State {
 public:
  // The workers of all the specs that start the same program.
  struct Team {
    std::vector<std::string> command;
    std::optional<Description> description;
    std::vector<std::unique_ptr<Worker>> idle;
  };

  explicit State(WorkerLimits limits) : limits_(limits) {
    if (limits_.memory_bytes == 0) limits_.memory_bytes = available_memory();
  }

  Team& team(const BackendSpec& spec) {
    const BackendKind& kind = backend_kind(spec.name);
    BackendSpec launch{spec.name};
    for (const OptionInfo& option : launch_options(kind)) {
      if (const auto given = spec.options.find(option.key); given != spec.options.end()) {
        launch.options.insert(*given);
      }
    }
    const std::string key = to_string(launch);
    const std::scoped_lock lock(mutex_);
    if (const auto found = teams_.find(key); found != teams_.end()) return found->second;
    Team team{launch_command(spec)};
    if (is_command(spec)) {
      team.description = {.product = std::filesystem::path(team.command[0]).filename(),
                          .options = launch_options(kind)};
    }
    return teams_.emplace(key, std::move(team)).first->second;
  }

  std::unique_ptr<Worker> take(Team& team) {
    {
      const std::scoped_lock lock(mutex_);
      if (!team.idle.empty()) {
        std::unique_ptr<Worker> worker = std::move(team.idle.back());
        team.idle.pop_back();
        return worker;
      }
    }
    return fresh(team);
  }

  void give_back(Team& team, std::unique_ptr<Worker> worker) {
    const std::scoped_lock lock(mutex_);
    team.idle.push_back(std::move(worker));
  }

  const Description& describe(const BackendSpec& spec) {
    Team& members = team(spec);
    std::unique_lock lock(mutex_);
    if (!members.description) {
      lock.unlock();
      std::unique_ptr<Worker> worker = take(members);
      const Description& description = worker->describe(spec);
      lock.lock();
      if (!members.description) members.description = description;
      members.idle.push_back(std::move(worker));
    }
    return *members.description;
  }

  std::vector<Outcome> run(const Job& job, InputSets input_sets) {
    Team& members = team(job.spec);
    std::vector<Outcome> outcomes;
    bool retry = false;
    while (outcomes.size() < input_sets.size()) {
      const InputSets rest = input_sets.subspan(outcomes.size());
      if (is_command(job.spec)) {
        outcomes.push_back(run_command(members.command[0], job.model, rest[0], limits_));
        continue;
      }
      std::unique_ptr<Worker> worker = retry ? fresh(members) : take(members);
      worker->describe(job.spec);
      const bool used = worker->compilations() > 0;
      std::vector<Outcome> batch = run_batch(*worker, job, rest);
      // An earlier model may have leaked or corrupted memory: blame this one only in a new worker.
      retry = used && batch.back().verdict == Verdict::crash;
      if (retry) continue;
      if (!is_fatal(batch.back().verdict)) {
        worker->tidy();
        give_back(members, std::move(worker));
      }
      std::ranges::move(batch, std::back_inserter(outcomes));
    }
    return outcomes;
  }

 private:
  std::unique_ptr<Worker> fresh(const Team& team) const {
    return std::make_unique<Worker>(team.command, limits_);
  }

  WorkerLimits limits_;
  std::mutex mutex_;
  std::map<std::string, Team> teams_;
};

WorkerPool::WorkerPool(WorkerLimits limits) : state_(std::make_unique<State>(limits)) {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::start(const BackendSpec& spec) {
  State::Team& team = state_->team(spec);
  if (!is_command(spec)) state_->give_back(team, state_->take(team));
}

const Description& WorkerPool::describe(const BackendSpec& spec) {
  const Description& description = state_->describe(spec);
  validate(spec, description);
  return description;
}

std::vector<Outcome> WorkerPool::run(const BackendSpec& spec, const Model& model,
                                     InputSets input_sets, const RunOptions& options) {
  const Description& description = describe(spec);
  std::vector<Outcome> outcomes = state_->run({spec, description, model, options}, input_sets);

  // What it can run unoptimised, it does not lack: an optimisation made something that it lacks.
  const BackendSpec plain = unoptimised(spec, description);
  if (plain == spec) return outcomes;
  std::vector<Outcome*> refused;
  std::vector<std::vector<Data>> again;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].verdict != Verdict::unsupported) continue;
    refused.push_back(&outcomes[i]);
    again.push_back(input_sets[i]);
  }
  const std::vector<Outcome> second = state_->run({plain, description, model, {}}, again);
  for (size_t i = 0; i < second.size(); ++i) {
    if (second[i].verdict != Verdict::ok) continue;
    refused[i]->verdict = Verdict::error;
    refused[i]->message += fmt::format(" (but {} runs this model)", to_string(plain));
  }
  return outcomes;
}

}  // namespace ulpine
