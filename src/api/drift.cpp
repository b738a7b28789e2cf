#include "api/drift.h"

#include <algorithm>

#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/ulimits.h"
#include "process/failure.h"
#include "tools/drift/effect.h"
#include "tools/drift/trainer.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

bool has_trained(const DriftRun& run) { return !run.rows.empty() && run.rows.back().step > 0; }

// Shows and saves a report as it grows.
class Recorder {
 public:
  Recorder(const DriftRequest& request, const DriftReport& report)
      : request_(request), report_(report) {}

  void show() const { request_.on_change(report_); }

  void save() {
    if (request_.out.empty()) return;
    // Earlier results give way only to some training.
    if (std::ranges::none_of(report_.runs, has_trained) && was_filled_with(request_.out, "drift"))
      return;
    const Stopwatch clock;
    refill_folder(request_.out, {"drift"}, [&](const fs::path& draft) {
      write_file(draft / "drift.json", drift_json(report_));
      write_file(draft / "drift.csv", drift_csv(report_));
      write_file(draft / "layers.csv", drift_layers_csv(report_));
    });
    // However long the history grows, writing it takes a small share of the time.
    pause_seconds_ = std::max(1.0, 20 * clock.seconds());
    since_saved_ = {};
  }

  void save_if_due() {
    if (since_saved_.seconds() >= pause_seconds_) save();
  }

 private:
  const DriftRequest& request_;
  const DriftReport& report_;
  Stopwatch since_saved_;
  double pause_seconds_ = 0;
};

void conclude(const DriftPlan& plan, DriftRun& run, bool interrupted) {
  const DriftRow& row = run.rows.back();
  if (!row.baseline.finite() || !row.nudged.finite()) {
    run.outcome = DriftOutcome::diverged;
    run.message = fmt::format(
        "at step {}, training in float32 met infinity or NaN; try a lower --learning-rate",
        row.step);
  } else if (!row.narrow.finite()) {
    run.outcome = DriftOutcome::overflow;
    run.message = fmt::format("at step {}, the {} twin met infinity or NaN, and float32 did not",
                              row.step, plan.twin_name());
  } else if (row.step == plan.steps) {
    run.outcome = DriftOutcome::finished;
  } else if (interrupted) {
    run.outcome = DriftOutcome::interrupted;
  }
}

void train(Trainer& trainer, const DriftPlan& plan, DriftRun& run, Recorder& recorder,
           const Hooks& hooks) {
  trainer.start(plan, run);
  hooks.catch_interrupts();
  for (int64_t step = 0; run.outcome == DriftOutcome::running;) {
    if (!run.rows.empty()) {
      const int64_t goal = std::min(step + plan.every, plan.steps);
      for (bool finite = true; finite && step < goal && !hooks.interrupted();
           finite = trainer.step()) {
        hooks.progress(fmt::format("step {} of {}", ++step, plan.steps));
      }
    }
    if (run.rows.empty() || step > run.rows.back().step) {
      run.rows.push_back(trainer.measure());
      recorder.show();
    }
    conclude(plan, run, hooks.interrupted());
    recorder.save_if_due();
  }
}

// The first seed's losses are known, unless its parts are wanted too.
void train_on_all_seeds(Trainer& trainer, const DriftPlan& plan, DriftRun& run, Recorder& recorder,
                        const Hooks& hooks) {
  const DriftRow& last = run.rows.back();
  if (!plan.ranks) run.seeds.push_back({plan.seed, last.baseline.loss, last.narrow.loss});
  run.outcome = DriftOutcome::running;
  while (std::ssize(run.seeds) < plan.seeds) {
    trainer.restart(plan.seed + run.seeds.size(), plan.ranks);
    for (int64_t step = 1; step <= plan.steps; ++step) {
      if (hooks.interrupted()) {
        run.outcome = DriftOutcome::interrupted;
        return;
      }
      hooks.progress(fmt::format("seed {} of {}, step {} of {}", run.seeds.size() + 1, plan.seeds,
                                 step, plan.steps));
      trainer.step();
    }
    run.seeds.push_back(trainer.losses());
    recorder.save_if_due();
  }
  run.outcome = DriftOutcome::finished;
  if (plan.seeds > 1 && !effects_of(run.seeds)) {
    run.outcome = DriftOutcome::diverged;
    run.message = "from other seeds, float32 met infinity or NaN; try a lower --learning-rate";
  }
}

void require_possible(const DriftPlan& plan, std::span<const BackendSpec> backends) {
  if (!plan.model.empty() && !plan.activation.empty()) {
    refuse("--activation is for the built-in network, and --model replaces that");
  }
  if (plan.ranks && plan.seeds == 1) refuse("--rank needs {} seeds or more", kLeastSeeds);
  for (const BackendSpec& spec : backends) {
    trainer_command(spec);
    if (spec.name != "torch" && (!plan.swaps.empty() || plan.dtype.starts_with("float8")))
      refuse("{} needs -b torch", plan.swaps.empty() ? plan.dtype : "--swap");
  }
}

DriftOutcome outcome_of(Verdict verdict) {
  if (verdict == Verdict::unsupported) return DriftOutcome::unsupported;
  if (verdict == Verdict::timeout) return DriftOutcome::timeout;
  return verdict == Verdict::crash ? DriftOutcome::crash : DriftOutcome::error;
}

ExitStatus status_of(const DriftReport& report, size_t backends) {
  using enum DriftOutcome;
  const bool all_trained =
      report.runs.size() == backends && std::ranges::all_of(report.runs, has_trained);
  ExitStatus status = all_trained ? kAllOk : kNotJudged;
  for (const DriftRun& run : report.runs) {
    if (const auto effects = effects_of(run.seeds)) {
      if (effects->whole.harm == Harm::harmful) return kFinding;
      if (effects->whole.harm == Harm::undecided) status = kNotJudged;
    }
    if (run.outcome == finished || run.outcome == interrupted) continue;
    if (run.outcome != diverged && run.outcome != unsupported) return kFinding;
    status = kNotJudged;
  }
  return status;
}

}  // namespace

Reply<DriftReport> perform(const DriftRequest& request, const Hooks& hooks) {
  DriftPlan plan = request.plan;
  if (plan.operators.empty() && plan.swaps.empty()) plan.operators = {"all"};
  if (plan.learning_rate == 0) plan.learning_rate = plan.optimizer == "adam" ? 0.001 : 0.01;
  const std::vector<BackendSpec> backends =
      request.backends.empty() ? std::vector{parse_spec("torch")} : request.backends;
  require_possible(plan, backends);
  if (!request.out.empty()) require_refillable(request.out, {"drift"});

  const Limits& given = request.limits;
  const WorkerLimits limits{given.timeout_seconds,
                            given.memory_bytes > 0 ? given.memory_bytes : available_memory(),
                            cores_of(given)};
  DriftReport report{this_environment(limits.threads), plan};
  Recorder recorder(request, report);
  for (const BackendSpec& spec : backends) {
    if (hooks.interrupted()) break;
    DriftRun& run = report.runs.emplace_back(DriftRun{.backend = to_string(spec)});
    recorder.show();
    const Stopwatch clock;
    try {
      Trainer trainer(spec, limits);
      train(trainer, plan, run, recorder, hooks);
      if (run.outcome == DriftOutcome::finished)
        train_on_all_seeds(trainer, plan, run, recorder, hooks);
    } catch (const BackendFailure& failure) {
      require_no_ulimit_behind(failure.what());
      run.outcome = outcome_of(failure.verdict());
      run.message = failure.what();
    }
    run.seconds = clock.seconds();
    recorder.save();
    recorder.show();
  }
  return {report, status_of(report, backends.size())};
}

}  // namespace ulpine
