#include "backend/pool.h"

#include <algorithm>
#include <mutex>

#include "backend/installed.h"
#include "backend/launch.h"
#include "backend/runner.h"
#include "backend/threads.h"
#include "backend/worker.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/resources.h"
#include "process/spares.h"

namespace ulpine {
namespace {

bool is_command(const BackendSpec& spec) {
  return backend_kind(spec.name).worker == BackendKind::Worker::command;
}

// The keys that hold for a worker's whole life. Specs that agree in them share workers.
BackendSpec process_spec(const BackendSpec& spec) {
  std::vector<std::string> keys = {"coverage"};
  for (const OptionInfo& option : launch_options(backend_kind(spec.name)))
    keys.push_back(option.key);
  // A provider may need a plug-in, and NVIDIA's libraries read their setting for TF32 only once.
  if (spec.name == "ort") keys.insert(keys.end(), {"provider", "tf32"});
  BackendSpec kept = spec;
  std::erase_if(kept.options,
                [&](const auto& option) { return std::ranges::count(keys, option.first) == 0; });
  return kept;
}

// The user may change it before the next request of `serve`, and a worker would not load it again.
bool loads_users_code(const BackendSpec& spec) {
  return is_users_class(spec.name) || std::ranges::any_of(spec.options, [](const auto& option) {
           return option.first == "custom_ops" || option.first == "exe" || option.first == "lib";
         });
}

}  // namespace

class WorkerPool::State {
 public:
  // The workers of all the specs that start the same program.
  struct Team {
    std::vector<std::string> command;
    WorkerLimits limits;
    std::optional<Description> description;
    std::vector<std::unique_ptr<Worker>> idle;
    std::string spare_key;  // empty if its workers end with the pool
  };

  explicit State(WorkerLimits limits) : asked_(limits), limits_(limits) {
    if (limits_.memory_bytes == 0) limits_.memory_bytes = available_memory();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    for (auto& [spec, team] : teams_) {
      for (std::unique_ptr<Worker>& worker : team.idle) {
        // Should it die while it waits, a Runner replaces one that has compiled before.
        if (team.spare_key.empty() || worker->compilations() == 0) continue;
        spares_->offer(team.spare_key,
                       std::make_shared<std::unique_ptr<Worker>>(std::move(worker)));
      }
    }
  }

  Team& team(const BackendSpec& spec) {
    const BackendKind& kind = backend_kind(spec.name);
    const std::string key = to_string(process_spec(spec));
    const std::scoped_lock lock(mutex_);
    if (spec.name == "ort" && spec.options.contains("custom_ops") &&
        std::ranges::count(with_custom_operators_, spec) == 0) {
      with_custom_operators_.push_back(spec);
    }
    if (const auto found = teams_.find(key); found != teams_.end()) {
      if (loads_users_code(spec)) found->second.spare_key.clear();
      return found->second;
    }
    Team team{launch_command(spec), limits_};
    team.limits.threads = threads_for(spec, limits_.threads);
    if (option_text(spec, "poison") == "on") {
      team.command.insert(team.command.begin(), {"/usr/bin/env", "MALLOC_PERTURB_=165"});
    }
    if (is_command(spec)) {
      team.description = {.product = std::filesystem::path(team.command[0]).filename(),
                          .options = launch_options(kind)};
    }
    if (spares_ && !loads_users_code(spec)) team.spare_key = key + spare_key(team.command, asked_);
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
      if (const std::shared_ptr<void> spare = spares_ ? spares_->take(team.spare_key) : nullptr)
        return std::move(*std::static_pointer_cast<std::unique_ptr<Worker>>(spare));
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

  static std::unique_ptr<Worker> fresh(const Team& team) {
    return std::make_unique<Worker>(team.command, team.limits);
  }

  const WorkerLimits& limits() const { return limits_; }

  std::vector<BackendSpec> with_custom_operators() {
    const std::scoped_lock lock(mutex_);
    return with_custom_operators_;
  }

 private:
  std::shared_ptr<Spares> spares_ = current_resources()->spares;
  WorkerLimits asked_;
  WorkerLimits limits_;
  std::mutex mutex_;
  std::map<std::string, Team> teams_;
  std::vector<BackendSpec> with_custom_operators_;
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

Reads WorkerPool::read_by_all(std::span<const BackendSpec> specs) {
  Reads common;
  for (const BackendSpec& spec : specs) keep_common(common, describe(spec).reads);
  return common;
}

std::vector<BackendSpec> WorkerPool::with_custom_operators() const {
  return state_->with_custom_operators();
}

std::vector<Observation> WorkerPool::run(const BackendSpec& spec, const Subject& subject,
                                         std::span<const std::vector<Data>> input_sets,
                                         const RunOptions& options) {
  Runner runner(*this, spec, subject, options);
  std::vector<Observation> observations;
  observations.reserve(input_sets.size());
  for (const std::vector<Data>& inputs : input_sets) observations.push_back(runner.run(inputs));
  return observations;
}

std::vector<emitter::Statement> WorkerPool::reproducer(const BackendSpec& spec,
                                                       const Subject& subject,
                                                       std::span<const Data> inputs) {
  for (std::unique_ptr<Worker> worker = take_worker(spec);; worker = new_worker(spec)) {
    try {
      std::vector<emitter::Statement> statements = worker->reproducer(spec, subject, inputs);
      give_back(spec, std::move(worker));
      return statements;
    } catch (const BackendFailure& failure) {
      // An earlier model may have corrupted the worker's memory.
      if (worker->compilations() > 0) continue;
      throw Unsupported(
          fmt::format("a repro.py for the backend {}: {}", spec.name, failure.what()));
    }
  }
}

const WorkerLimits& WorkerPool::limits() const { return state_->limits(); }

std::unique_ptr<Worker> WorkerPool::take_worker(const BackendSpec& spec) {
  return state_->take(state_->team(spec));
}

std::unique_ptr<Worker> WorkerPool::new_worker(const BackendSpec& spec) {
  return State::fresh(state_->team(spec));
}

void WorkerPool::give_back(const BackendSpec& spec, std::unique_ptr<Worker> worker) {
  state_->give_back(state_->team(spec), std::move(worker));
}

}  // namespace ulpine
