#include "tools/bench/benchmark.h"

#include <algorithm>
#include <utility>

#include "backend/runner.h"
#include "base/error.h"
#include "frontends/onnx/model_family.h"
#include "ir/types.h"
#include "judge/blame.h"
#include "judge/saturation.h"
#include "judge/trial.h"
#include "tensor/literal.h"
#include "tools/bench/compare.h"
#include "tools/bench/verify.h"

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

// Whether it is "[NAME=]LITERAL", and so was written for this very command.
bool is_spelled_out(std::string_view value) {
  return value.find('@') == std::string_view::npos &&
         (is_literal(value) || is_literal(value.substr(value.find('=') + 1)));
}

// From compiling to the last look at the outputs.
class Benchmark {
 public:
  Benchmark(const BenchTask& task, TimedProgram& program, Runtime& runtime, BenchResult& result)
      : case_(task.bench_case),
        params_(case_.verify),
        workload_(task.workload),
        subject_(*task.workload.subject),
        model_(subject_.model()),
        settings_(task.settings),
        backend_(task.backend),
        program_(program),
        runtime_(runtime),
        result_(result) {}

  // Empty if the program failed.
  std::optional<Metrics> run(std::optional<Metrics> earlier, const ShowBenchStep& show) {
    if (earlier && !settings_.verify) return earlier;
    const DataSet& timed = workload_.timed();
    show("compiling");
    const Observation first = program_.start(subject_, timed.inputs);
    if (!params_.judging.platform) params_.judging.platform = first.placement.platform;
    result_.trial.platform = *params_.judging.platform;
    if (!first.placement.device.empty()) result_.trial.device = first.placement.device;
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
  std::optional<Metrics> time(const Observation& first) {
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
  Observation run_on(const DataSet& set) {
    if (shapes_of(set.inputs) == shapes_of(workload_.timed().inputs))
      return program_.run(set.inputs);
    return observe(subject_, set.inputs, backend_, runtime_.pool());
  }

  // Zeros stand in for inputs that were not given, but stored outputs may have come from others.
  bool accept_first(const Observation& first) {
    const DataSet& timed = workload_.timed();
    if (accept(first, timed, true)) return true;
    if (!workload_.has_zeros || timed.expected.empty() ||
        result_.trial.verdict() != Verdict::wrong) {
      return false;
    }
    if (!std::ranges::all_of(case_.expected, is_spelled_out) &&
        reference_misses_stored(workload_, timed, params_, runtime_)) {
      throw InputError("the stored outputs are not those of zeros, which stand for missing inputs",
                       "give the inputs that they came from with --input, or in the suite");
    }
    if (result_.trial.hint.empty()) result_.trial.hint = "inputs that were not given were zeros";
    return false;
  }

  // Whether timing may go on.
  bool accept(Observation observation, const DataSet& set, bool has_outputs) {
    const size_t declared = model_.graph.outputs.size();
    if (observation.verdict == Verdict::ok && has_outputs && declared != 0 &&
        observation.outputs.size() != declared) {
      // A module that declares nothing is taken to have as many as are stored.
      if (workload_.compiled) {
        throw InputError(fmt::format("the module gives {} outputs, not the {} expected",
                                     observation.outputs.size(), declared),
                         "give a value, or (ignored), for each output");
      }
      observation.verdict = Verdict::error;
      observation.message =
          fmt::format("the backend gave {} outputs, not {}", observation.outputs.size(), declared);
    }
    if (observation.verdict == Verdict::unsupported && set.only_for_faults) return true;
    if (observation.verdict != Verdict::ok) {
      fail(observation, set);
      return false;
    }
    if (!settings_.verify || !has_outputs) return true;
    // The timed set comes again and again, mostly with the same outputs.
    const uint64_t outputs = fingerprint(observation.outputs);
    if (&set != &workload_.timed() || std::exchange(judged_outputs_, outputs) != outputs) {
      judge(observation.outputs, set);
    }
    return result_.trial.verdict() <= Verdict::inconclusive;
  }

  // The result shows the gravest trial, and of equals the one with the largest error.
  void judge(std::span<const Data> outputs, const DataSet& set) {
    BenchResult next{.trial = result_.trial};
    BackendTrial& trial = next.trial;
    trial.hint.clear();
    verify(workload_, set, params_, backend_, outputs, runtime_, trial);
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
    excuse_dimension_names(subject_, set.inputs, backend_, [&](const Subject& unnamed) {
      const Observation observation = observe(unnamed, set.inputs, backend_, runtime_.pool());
      if (observation.verdict != Verdict::ok) return false;
      BackendTrial again;
      verify(workload_, set, params_, backend_, observation.outputs, runtime_, again);
      return !is_finding(again.verdict());
    });
    trial.hint = saturation_hint(model_, backend_, runtime_.environment());
  }

  void fail(const Observation& observation, const DataSet& set) {
    if (!workload_.compiled && observation.verdict == Verdict::error) {
      try {
        require_valid(model_, set.inputs, runtime_);
      } catch (const InputError& error) {
        throw InputError(error.what(), "if zeros do not suit it, use --input or --random-inputs");
      }
    }
    if (!workload_.compiled && is_finding(observation.verdict)) {
      excuse_dimension_names(subject_, set.inputs, backend_, runtime_);
    }
    result_.trial.judgement = {};
    result_.verified = false;
    record_failure(result_.trial, observation);
    if (observation.verdict == Verdict::timeout)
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
    if (params_.thresholds_given && workload_.timed().expected.empty()) {
      result_.warnings.emplace_back("no outputs are stored, so the thresholds were not used");
    }
  }

  const BenchCase& case_;
  VerifyParams params_;  // with the backend's platform
  const Workload& workload_;
  const Subject& subject_;
  const Model& model_;
  const BenchSettings& settings_;
  const BackendSpec& backend_;
  TimedProgram& program_;
  Runtime& runtime_;
  BenchResult& result_;
  std::optional<uint64_t> judged_outputs_;
};

}  // namespace

void run_benchmark(const BenchTask& task, TimedProgram& program, Runtime& runtime,
                   const ShowBenchStep& show, BenchResult& result) {
  result.metrics = Benchmark(task, program, runtime, result).run(result.metrics, show);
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
