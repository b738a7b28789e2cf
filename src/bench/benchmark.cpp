#include "bench/benchmark.h"

#include <algorithm>
#include <utility>

#include "backend/runner.h"
#include "base/error.h"
#include "bench/compare.h"
#include "bench/verify.h"
#include "check/blame.h"
#include "check/saturation.h"
#include "check/trial.h"
#include "graph/model_family.h"
#include "graph/types.h"
#include "tensor/literal.h"

namespace ulpine {
namespace {

// No backend can match a stored output that the model's own declaration rules out.
std::string misfit_hint(const Model& model, const DataSet& set) {
  for (const auto& [place, stored] : set.expected) {
    const ValueInfo& output = model.graph.outputs[place];
    const Tensor& tensor = stored.tensor;
    if (!tensor || output.type.dtype == DType::undefined) continue;
    if (tensor.dtype() == output.type.dtype && fits(tensor.shape(), output.type)) continue;
    return fmt::format("the stored output does not suit the model, which declares \"{}\" as {}",
                       output.name, describe(output.type));
  }
  return {};
}

bool same_shapes(std::span<const Data> first, std::span<const Data> second) {
  const auto shapes = [](const Data& value) { return describe(value); };
  return std::ranges::equal(first, second, {}, shapes, shapes);
}

// Whether it is "[NAME=]LITERAL", and so was written for this very command.
bool is_spelled_out(std::string_view value) {
  return value.find('@') == std::string_view::npos &&
         (is_literal(value) || is_literal(value.substr(value.find('=') + 1)));
}

// From compiling to the last look at the outputs.
class Benchmark {
 public:
  Benchmark(const BenchTask& task, TimedProgram& program, Harness& harness, BenchResult& result)
      : case_(task.bench_case),
        workload_(task.workload),
        model_(*task.workload.model),
        settings_(task.settings),
        backend_(task.backend),
        program_(program),
        harness_(harness),
        result_(result) {}

  // Empty if the program failed.
  std::optional<Metrics> run(std::optional<Metrics> earlier, const ShowBenchStep& show) {
    if (earlier && !settings_.verify) return earlier;
    const DataSet& timed = workload_.timed();
    show("compiling");
    const Outcome first = program_.start(model_, timed.inputs);
    show("verifying");
    if (!accept_first(first)) return {};
    for (const DataSet& set : std::span(workload_.sets).subspan(1)) {
      if (accept(run_on(set), set, true)) continue;
      result_.warnings.push_back("it failed on " + set.title);
      return {};
    }
    if (settings_.verify) warn_of_weak_check(first.outputs);
    show("timing");
    std::optional<Metrics> metrics = earlier ? std::move(earlier) : time(first);
    // A program may be right only at first, as when it never clears a buffer.
    if (metrics && settings_.verify && metrics->clock == "worker" &&
        !accept(program_.run(), timed, true)) {
      metrics.reset();
    }
    if (!metrics) result_.warnings.emplace_back("it failed only when it was run again");
    return metrics;
  }

 private:
  std::optional<Metrics> time(const Outcome& first) {
    std::optional<Metrics> metrics =
        measure(program_, settings_.min_time, [&](const TimedRuns& batch) {
          return accept(batch, workload_.timed(), batch.clock != "worker");
        });
    if (!metrics) return {};
    metrics->compile_seconds = first.compile_seconds;
    metrics->first_run_seconds = first.run_seconds;
    metrics->compile_peak_memory = program_.start_memory();
    return metrics;
  }

  // Other shapes would need another program, or leave this one with more memory than it needs.
  Outcome run_on(const DataSet& set) {
    if (same_shapes(set.inputs, workload_.timed().inputs)) return program_.run(set.inputs);
    return Runner(harness_.pool(), backend_, model_).run(set.inputs);
  }

  // Zeros stand in for inputs that were not given, but stored outputs may have come from others.
  bool accept_first(const Outcome& first) {
    const DataSet& timed = workload_.timed();
    if (accept(first, timed, true)) return true;
    if (!workload_.has_zeros || timed.expected.empty() ||
        result_.trial.verdict() != Verdict::wrong) {
      return false;
    }
    if (!std::ranges::all_of(case_.expected, is_spelled_out) &&
        reference_misses_stored(workload_, timed, case_.verify, harness_)) {
      throw InputError("the stored outputs are not those of zeros, which stand for missing inputs",
                       "give the inputs that they came from with --input, or in the suite");
    }
    if (result_.trial.hint.empty()) result_.trial.hint = "inputs that were not given were zeros";
    return false;
  }

  // Whether timing may go on.
  bool accept(Outcome outcome, const DataSet& set, bool has_outputs) {
    const size_t declared = model_.graph.outputs.size();
    if (outcome.verdict == Verdict::ok && has_outputs && declared != 0 &&
        outcome.outputs.size() != declared) {
      // A module that declares nothing is taken to have as many as are stored.
      if (workload_.compiled) {
        throw InputError(fmt::format("the module gives {} outputs, not the {} expected",
                                     outcome.outputs.size(), declared),
                         "give a value, or (ignored), for each output");
      }
      outcome.verdict = Verdict::error;
      outcome.message =
          fmt::format("the backend gave {} outputs, not {}", outcome.outputs.size(), declared);
    }
    if (outcome.verdict == Verdict::unsupported && set.only_for_faults) return true;
    if (outcome.verdict != Verdict::ok) {
      fail(outcome, set);
      return false;
    }
    if (!settings_.verify || !has_outputs) return true;
    // The timed set comes again and again, mostly with the same outputs.
    const uint64_t outputs = fingerprint(outcome.outputs);
    if (&set != &workload_.timed() || std::exchange(judged_outputs_, outputs) != outputs) {
      judge(outcome.outputs, set);
    }
    return result_.trial.verdict() <= Verdict::inconclusive;
  }

  // The result shows the gravest trial, and of equals the one with the largest error.
  void judge(std::span<const Data> outputs, const DataSet& set) {
    BenchResult next{.trial = result_.trial};
    BackendTrial& trial = next.trial;
    trial.hint.clear();
    verify(workload_, set, case_.verify, outputs, harness_, trial);
    if (trial.verdict() < Verdict::wrong && set.only_for_faults) return;
    if (trial.verdict() == Verdict::wrong) explain(trial, set);
    const auto gravity = [](const BenchResult& result) {
      return std::pair(result.trial.verdict(), largest_error(result).value_or(0));
    };
    if (!result_.verified || gravity(next) > gravity(result_)) result_.trial = trial;
    result_.verified = trial.verdict() != Verdict::unsupported;
  }

  void explain(BackendTrial& trial, const DataSet& set) {
    trial.hint = misfit_hint(model_, set);
    if (workload_.compiled || !trial.hint.empty()) return;
    excuse_dimension_names(model_, set.inputs, backend_, [&](const Model& unnamed) {
      const Outcome outcome = Runner(harness_.pool(), backend_, unnamed).run(set.inputs);
      if (outcome.verdict != Verdict::ok) return false;
      BackendTrial again;
      verify(workload_, set, case_.verify, outcome.outputs, harness_, again);
      return !is_finding(again.verdict());
    });
    trial.hint = saturation_hint(model_, backend_, harness_.environment());
  }

  void fail(const Outcome& outcome, const DataSet& set) {
    if (!workload_.compiled && outcome.verdict == Verdict::error) {
      try {
        require_valid(model_, set.inputs, harness_);
      } catch (const InputError& error) {
        throw InputError(error.what(), "if zeros do not suit it, use --input or --random-inputs");
      }
    }
    if (!workload_.compiled && is_finding(outcome.verdict)) {
      excuse_dimension_names(model_, set.inputs, backend_, harness_);
    }
    result_.trial.judgement = {};
    result_.verified = false;
    record_failure(result_.trial, outcome);
    if (outcome.verdict == Verdict::timeout)
      result_.trial.hint = "if it is only slow, raise --timeout";
  }

  void warn_of_weak_check(std::span<const Data> outputs) {
    if (const std::string why = vacuity(workload_, outputs); !why.empty()) {
      result_.vacuous = true;
      result_.warnings.push_back(why + "; use --input or --random-inputs");
    }
    for (const std::string& route : workload_.unreached) {
      result_.warnings.push_back(fmt::format("no inputs were found that reach {}", route));
    }
    if (case_.verify.thresholds_given && workload_.timed().expected.empty()) {
      result_.warnings.emplace_back("no outputs are stored, so the thresholds were not used");
    }
  }

  const BenchCase& case_;
  const Workload& workload_;
  const Model& model_;
  const BenchSettings& settings_;
  const BackendSpec& backend_;
  TimedProgram& program_;
  Harness& harness_;
  BenchResult& result_;
  std::optional<uint64_t> judged_outputs_;
};

}  // namespace

void run_benchmark(const BenchTask& task, TimedProgram& program, Harness& harness,
                   const ShowBenchStep& show, BenchResult& result) {
  result.metrics = Benchmark(task, program, harness, result).run(result.metrics, show);
  if (!result.metrics) {
    result.reused = false;
    result.origin = {};
  } else if (result.metrics->noisy()) {
    result.warnings.push_back(
        fmt::format("the machine is too noisy: the median may be off by {:.0f}%; stop other work, "
                    "lower --jobs or raise --benchmark-min-time",
                    100 * result.metrics->latency.noise));
  }
}

}  // namespace ulpine
