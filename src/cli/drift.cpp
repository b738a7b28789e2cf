#include <algorithm>
#include <limits>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/ulimits.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/drift_trainer.h"
#include "cli/folders.h"
#include "cli/interrupts.h"
#include "cli/report_option.h"
#include "cli/values.h"
#include "process/failure.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

constexpr uint64_t kMostSteps = 1'000'000'000;

struct DriftFlags {
  DriftPlan plan;
  std::vector<BackendSpec> backends;
  Limits limits;
  fs::path out;
  fs::path html;
  bool json = false;
};

bool has_trained(const DriftRun& run) { return !run.rows.empty() && run.rows.back().step > 0; }

// Shows and saves a report as it grows.
class Recorder {
 public:
  Recorder(const DriftFlags& flags, const DriftReport& report) : flags_(flags), report_(report) {}

  void show(std::string_view text) const {
    if (!flags_.json) print(text);
    // With no one to read it and no file to write, training on is of no use.
    if (flags_.out.empty() && flags_.html.empty()) require_all_printed();
  }

  void save() {
    if (flags_.out.empty()) return;
    // Earlier results give way only to some training.
    if (std::ranges::none_of(report_.runs, has_trained) && was_filled_with(flags_.out, "drift"))
      return;
    const Stopwatch clock;
    refill_folder(flags_.out, {"drift"}, [&](const fs::path& draft) {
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
  const DriftFlags& flags_;
  const DriftReport& report_;
  Stopwatch since_saved_;
  double pause_seconds_ = 0;
};

void conclude(const DriftPlan& plan, DriftRun& run) {
  const DriftRow& row = run.rows.back();
  if (!row.baseline.finite() || !row.nudged.finite()) {
    run.outcome = DriftOutcome::diverged;
    run.message = fmt::format(
        "at step {}, training in float32 met infinity or NaN; try a lower --learning-rate",
        row.step);
  } else if (!row.narrow.finite()) {
    run.outcome = DriftOutcome::overflow;
    run.message = fmt::format("at step {}, the {} twin met infinity or NaN, and float32 did not",
                              row.step, plan.dtype);
  } else if (row.step == plan.steps) {
    run.outcome = DriftOutcome::finished;
  } else if (was_interrupted()) {
    run.outcome = DriftOutcome::interrupted;
  }
}

void train(Trainer& trainer, const DriftPlan& plan, DriftRun& run, Recorder& recorder) {
  trainer.start(plan, run);
  catch_interrupts();
  for (int64_t step = 0; run.outcome == DriftOutcome::running;) {
    if (!run.rows.empty()) {
      Progress progress;
      const int64_t goal = std::min(step + plan.every, plan.steps);
      for (bool finite = true; finite && step < goal && !was_interrupted();
           finite = trainer.step()) {
        progress.show(fmt::format("step {} of {}", ++step, plan.steps));
      }
    }
    if (run.rows.empty() || step > run.rows.back().step) {
      run.rows.push_back(trainer.measure());
      recorder.show((step == 0 ? drift_heading(plan, run) : "") + drift_line(run, run.rows.back()));
    }
    conclude(plan, run);
    recorder.save_if_due();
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
    if (run.outcome == finished || run.outcome == interrupted) continue;
    if (run.outcome != diverged && run.outcome != unsupported) return kFinding;
    status = kNotJudged;
  }
  return status;
}

ExitStatus run_drift(DriftFlags& flags) {
  DriftPlan& plan = flags.plan;
  if (plan.operators.empty()) plan.operators = {"all"};
  if (plan.learning_rate == 0) plan.learning_rate = plan.optimizer == "adam" ? 0.001 : 0.01;
  if (!plan.model.empty() && !plan.activation.empty()) {
    refuse("--activation is for the built-in network, and --model replaces that");
  }
  if (flags.backends.empty()) flags.backends = {parse_spec("torch")};
  std::ranges::for_each(flags.backends, trainer_command);
  if (!flags.out.empty()) require_refillable(flags.out, {"drift"});

  const Limits& given = flags.limits;
  const WorkerLimits limits{given.timeout_seconds,
                            given.memory_bytes > 0 ? given.memory_bytes : available_memory(),
                            given.jobs > 0 ? given.jobs : available_cores()};
  DriftReport report{this_environment(limits.threads), plan};
  Recorder recorder(flags, report);
  for (const BackendSpec& spec : flags.backends) {
    if (was_interrupted()) break;
    if (!report.runs.empty()) recorder.show("\n");
    DriftRun& run = report.runs.emplace_back(DriftRun{.backend = to_string(spec)});
    const Stopwatch clock;
    try {
      Trainer trainer(spec, limits);
      train(trainer, plan, run, recorder);
    } catch (const BackendFailure& failure) {
      require_no_ulimit_behind(failure.what());
      run.outcome = outcome_of(failure.verdict());
      run.message = failure.what();
    }
    run.seconds = clock.seconds();
    recorder.save();
    recorder.show(drift_summary(plan, run, stdout_style()));
  }
  if (flags.json) print(drift_json(report));
  write_page(flags.html, "drift", drift_json(report));
  return status_of(report, flags.backends.size());
}

void add_operators(DriftPlan& plan, std::string_view list) {
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view name = trim({part.begin(), part.end()});
    if (name.empty()) refuse("an operator's name is empty");
    plan.operators.emplace_back(name);
  }
}

std::string parse_narrow_type(Text text) {
  const std::string word = lowercase(text.substr(text.rfind('.') + 1));
  if (word == "bf16" || word == "bfloat16") return "bfloat16";
  if (word == "f16" || word == "fp16" || word == "float16" || word == "half") return "float16";
  if (word == "f32" || word == "fp32" || word == "float32") return "float32";
  refuse("\"{}\" is not bf16, f16 or f32", text);
}

double parse_positive(Text text) {
  const double amount = parse_amount(text);
  if (static_cast<float>(amount) == 0 || amount > std::numeric_limits<float>::max()) {
    refuse("it must be more than 0, and fit float32");
  }
  return amount;
}

std::vector<Option> plan_options(DriftPlan& plan) {
  const auto count = [](const char* name, const char* help, int64_t& value) -> Option {
    return {name, "N", fmt::format("{}. Default: {}", help, value),
            [&value](Text text) { value = parse_whole_number(text, 1, kMostSteps); }};
  };
  return {{"OP", "OP", "The operators to run in 16 bits, such as selu or conv. Default: all",
           [&](Text text) { add_operators(plan, text); }, true},
          {"--dtype", "bf16|f16|f32", "bf16 (default) or f16; or f32, as a control",
           [&](Text text) { plan.dtype = parse_narrow_type(text); }},
          {"--data", "PATH", "digits (default), a .npz with x and y, or a CIFAR-10 folder",
           [&](Text text) { plan.data = text; }},
          {"--model", "FILE.py:FUNCTION", "Builds your model. Default: a small CNN",
           [&](Text text) { plan.model = text; }},
          {"--activation", "OP", "Of that CNN. Default: the first among OP, or else selu",
           [&](Text text) { plan.activation = text; }},
          count("--steps", "How many batches to train on", plan.steps),
          count("--every", "Steps between measurements", plan.every),
          count("--batch-size", "Examples in a batch", plan.batch_size),
          {"--optimizer", "sgd|adam", "sgd (default), with momentum 0.9, or adam",
           [&](Text text) {
             plan.optimizer = lowercase(text);
             if (plan.optimizer != "sgd" && plan.optimizer != "adam") {
               refuse("\"{}\" is not sgd or adam", text);
             }
           }},
          {"--learning-rate", "X", "Default: 0.01 for sgd, 0.001 for adam",
           [&](Text text) { plan.learning_rate = parse_positive(text); }},
          {"--loss-scale", "X", "Multiplies the loss, so that float16 gradients do not vanish",
           [&](Text text) { plan.loss_scale = parse_positive(text); }},
          {"--seed", "N", "Decides the first weights and the batches. Default: 0", [&](Text text) {
             plan.seed = parse_whole_number(text, 0, std::numeric_limits<uint64_t>::max());
           }}};
}

}  // namespace

Verb drift_verb() {
  const auto flags = std::make_shared<DriftFlags>();
  return {"drift", "What does running operators in 16 bits do to training?",
          "  ulpine drift selu --dtype bf16\n"
          "  ulpine drift conv matmul --dtype f16 -b torch -b tensorflow -o drift/\n"
          "  ulpine drift all --model net.py:build --data examples.npz --steps 2000",
          concatenated({plan_options(flags->plan),
                        {backend_option(flags->backends,
                                        "torch (default) or tensorflow, with the keys python and "
                                        "device; repeatable"),
                         {"-o,--out", "DIR", "Gets drift.json, drift.csv and layers.csv",
                          [out = &flags->out](Text text) { *out = text; }},
                         html_option(flags->html),
                         json_option(flags->json)},
                        limit_options(flags->limits)}),
          [flags] { return run_drift(*flags); }};
}

}  // namespace ulpine
