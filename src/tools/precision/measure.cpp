#include "tools/precision/measure.h"

#include <algorithm>
#include <future>

#include "backend/runner.h"
#include "base/error.h"
#include "base/files.h"
#include "emit/emit.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "judge/folders/case_io.h"
#include "process/process.h"
#include "reference/reference.h"
#include "tools/precision/meter.h"

namespace ulpine::precision {
namespace {

// Whether the outputs can be measured; if not, the measurement says why.
bool accept(const Observation& observation, std::span<const Truth> truth, const Graph& graph,
            Measurement& result) {
  result.verdict = observation.verdict;
  result.message = observation.message;
  for (size_t i = 0; result.verdict == Verdict::ok && i < truth.size(); ++i) {
    const Tensor& got = observation.outputs[i].tensor;
    const DType dtype = graph.outputs[i].type.dtype;
    if (!truth[i].exact || (got.dtype() == dtype && got.shape() == truth[i].exact.shape()))
      continue;
    result.verdict = Verdict::wrong;
    result.message = fmt::format("its output \"{}\" is {}, not {}{}", graph.outputs[i].name,
                                 describe(observation.outputs[i]), name_of(dtype),
                                 describe(truth[i].exact.shape()));
  }
  return result.verdict == Verdict::ok;
}

// The worker stacks the results of a program's calls, and pads the last call.
void join_calls(const MeasuredModel& target, std::span<const Truth> truth,
                Observation& observation) {
  for (size_t i = 0; observation.verdict == Verdict::ok && i < truth.size(); ++i) {
    Tensor& got = observation.outputs[i].tensor;
    if (!got || !truth[i].exact) continue;
    const auto& [name, type] = target.program->graph().outputs[i];
    const Shape own(got.shape().begin() + 1, got.shape().end());
    const Shape wanted = static_shape(type).value_or(own);
    if (own == wanted && got.size() >= truth[i].exact.size()) {
      got = got.view(0, truth[i].exact.shape());
    } else {
      observation.verdict = Verdict::wrong;
      observation.message = fmt::format("its output \"{}\" has the shape {}, not {}", name,
                                        describe(own), describe(wanted));
    }
  }
}

void run_plan(const Plan& plan, Measurement& result, Runtime& runtime, const Watch& watch) {
  const MeasuredModel& target = *result.target;
  const Stopwatch clock;
  const SubjectPtr stacked = onnx_subject(target.stacked_model(plan.batch));
  const Model& model = stacked->model();
  Runner runner(runtime.pool(), result.backend, target.program ? *target.program : *stacked,
                options_to_see_widening(result.backend, target.dtype));
  Meter meter(target, model, result.method, plan);
  Batch batch{0, std::vector<double>(plan.batch * target.width),
              std::vector<double>(target.shared_width)};
  Scores scores;
  const auto overlap = runtime.concurrency() > 1 ? std::launch::async : std::launch::deferred;
  // Attention's shadows round its scale to float32 in any type, which would hide float64's spread.
  const auto attends = [](const Node& node) { return is_op(node, "Attention"); };
  const bool with_spread = !target.one_function && std::ranges::none_of(model.graph.nodes, attends);
  int64_t done = 0;
  do {
    plan.strategy->propose(batch, std::min(plan.batch, plan.evaluations - done));
    Round round{batch, target.wide_feed(batch, plan.batch)};
    round.feed = target.narrowed(round.wide);
    if (batch.unrounded) round.wide = as_doubles(round.feed);
    std::future<Observation> running =
        std::async(overlap, with_current_resources([&] { return runner.run(round.feed); }));
    round.truth = truth_of(target, round.wide, with_spread);
    Observation observation = running.get();
    if (target.program) join_calls(target, round.truth, observation);
    if (!accept(observation, round.truth, model.graph, result)) break;
    if (std::string note = widening_note(observation); !note.empty())
      result.notes.push_back(std::move(note));
    round.got = std::move(observation.outputs);
    meter.take(round, plan.strategy->learns() ? &scores : nullptr);
    if (plan.strategy->learns()) plan.strategy->learn(batch, scores);
    done += batch.count;
  } while (done < plan.evaluations && watch(done, plan.evaluations, clock.seconds()));
  result.complete = plan.complete && done == plan.evaluations;
  result.findings = meter.finish();
  result.seconds = clock.seconds();
}

struct Showing {
  Model model;
  std::vector<Data> feed;
  int64_t element;  // the place of the worst result in its output
};

// Kernels choose their path by the size of a tensor, so a smaller one may not show the same.
Showing smallest_showing(const Measurement& result, const Witness& worst, Runtime& runtime) {
  constexpr int64_t kFillsVectors = 256;
  const MeasuredModel& target = *result.target;
  const bool shaped = target.pointwise() && sample_size(target) < result.batch;
  for (const int64_t copies :
       {shaped ? sample_size(target) : 1, target.pointwise() ? kFillsVectors : 2}) {
    if (copies >= result.batch) break;
    std::vector<Data> feed = target.pick(worst.feed, result.batch, worst.candidate, copies);
    for (Data& input : feed) {
      if (shaped && copies == sample_size(target))
        input = input.tensor.reshaped(target.first_searched()->shape);
    }
    Model model = with_inputs(target.model, feed);
    const Observation observation =
        observe(*onnx_subject(model), feed, result.backend, runtime.pool());
    if (observation.verdict != Verdict::ok ||
        observation.outputs[worst.output].tensor.size() <= worst.element)
      continue;
    const double got = observation.outputs[worst.output].tensor.double_at(worst.element);
    if (got == worst.got || (std::isnan(got) && std::isnan(worst.got))) {
      return {std::move(model), std::move(feed), worst.element};
    }
  }
  return {with_inputs(target.model, worst.feed), worst.feed,
          worst.candidate * worst.results + worst.element};
}

// So that the figures are not taken for those of one kernel.
void note_composed(const BackendKind& kind, Measurement& result) {
  const MeasuredModel& target = *result.target;
  if (target.is_operator && is_measured_f8(target.dtype))
    result.notes.emplace_back("it computes in float32, between casts from and to 8 bits");
  if (kind.dialect.empty() || target.program) return;
  const Dialect dialect = dialect_named(kind.dialect);
  for (const std::string& op : composed_operators(target.model, dialect)) {
    const std::string& shown = target.backward ? target.name : op;
    const bool widens = size_of(target.dtype) == 2 && sums_in_float32(dialect, {.op = shown});
    result.notes.push_back(
        fmt::format("this is no single kernel of the framework: ulpine builds {} from {}", shown,
                    widens ? "sums in float32" : "several calls"));
  }
}

void save_worst_inputs(const Measurement& measurement, const std::filesystem::path& folder) {
  const MeasuredModel& target = *measurement.target;
  const Witness& worst = *measurement.worst();
  std::vector<Data> feed =
      target.pick(worst.feed, measurement.batch, worst.candidate, sample_size(target));
  for (size_t i = 0; i < feed.size(); ++i)
    feed[i] = feed[i].tensor.reshaped(target.inputs[i].shape);
  make_directories(folder);
  write_values(folder, "input", feed, target.model.graph.inputs);
}

}  // namespace

void hold_to(const AllowedErrors& allowed, Measurement& result) {
  for (const Metric metric : kMetrics) {
    if (!allowed[metric] || !(result.most(metric) > *allowed[metric])) continue;
    constexpr std::array kNames = {"absolute error", "relative error", "error in ulp"};
    result.verdict = std::max(result.verdict, Verdict::wrong);
    result.message +=
        fmt::format("{}its {} reaches {:.4g}, and may be {:g}", result.message.empty() ? "" : "; ",
                    kNames[metric], result.most(metric), *allowed[metric]);
  }
}

bool needs_framework(const Model& model) { return model.opsets.contains(kOwnDomain); }

std::string widening_note(const Observation& observation) {
  const auto casts = [](const IrFile& file) {
    return file.content.find("InsertedPrecisionFreeCast") != std::string::npos;
  };
  if (std::ranges::none_of(observation.ir, casts)) return {};
  return "ONNX Runtime casts float16 to float32 by itself where it has no float16 kernel, as here";
}

RunOptions options_to_see_widening(const BackendSpec& backend, DType dtype) {
  return {.dump_ir = backend.name == "ort" && dtype == DType::f16};
}

BackendSpec free_to_use(BackendSpec backend, DType dtype) {
  if (backend.name == "openvino" && size_of(dtype) == 2) {
    backend.options.try_emplace("precision", 1, std::string(info(dtype).short_name));
  }
  return backend;
}

Measurement measure(const std::shared_ptr<const MeasuredModel>& target, const BackendSpec& backend,
                    const Method& method, Runtime& runtime, const Watch& watch) {
  const Plan plan = make_plan(*target, method);
  const Description& description = runtime.pool().describe(backend);
  Measurement result{target,
                     method,
                     backend,
                     free_to_use(backend, target->dtype),
                     description.product,
                     description.version};
  result.batch = plan.batch;
  const BackendKind& kind = backend_kind(backend.name);
  if (needs_framework(target->model) && kind.dialect.empty() &&
      kind.worker != BackendKind::Worker::command) {
    result.verdict = Verdict::unsupported;
    result.message = "it reads ONNX, which has no such operator";
  } else {
    naming(target->name, [&] { run_plan(plan, result, runtime, watch); });
  }
  if (result.verdict == Verdict::ok) note_composed(kind, result);
  if (result.verdict == Verdict::unsupported) {
    result.hint = kind.dialect.empty() && !is_measured_f8(target->dtype)
                      ? "try -b torch, -b tensorflow or -b xla"
                      : "try another --dtype or backend";
  } else if (result.verdict == Verdict::ok && !result.worst()) {
    result.verdict = Verdict::inconclusive;
    result.message = "no input that was tried has an exact result";
    result.hint = target->program ? "define `reference` in plain PyTorch code, or choose a --range"
                                  : "choose others with --range";
  }
  return result;
}

void save_worst(const Measurement& measurement, const std::filesystem::path& folder,
                Runtime& runtime) {
  const MeasuredModel& target = *measurement.target;
  if (target.program) return save_worst_inputs(measurement, folder);
  const Witness& worst = *measurement.worst();
  const Showing shown = smallest_showing(measurement, worst, runtime);
  const Graph& graph = shown.model.graph;
  Sample sample;
  for (size_t i = 0; i < shown.feed.size(); ++i)
    sample.given.values[graph.inputs[i].name] = shown.feed[i];
  save_case({onnx_subject(shown.model),
             {sample},
             {measurement.backend},
             {.seed = measurement.method.seed}},
            folder);

  std::vector<Data> outputs = run_reference(target.wide, as_doubles(shown.feed)).outputs;
  Tensor& with_worst = outputs[worst.output].tensor;
  std::vector<double> exact = with_worst.to_doubles();
  exact[shown.element] = worst.exact;
  with_worst = Tensor::from_doubles(DType::f64, with_worst.shape(), exact);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = graph.outputs[i].type.dtype;
    if (outputs[i].tensor) outputs[i].tensor = convert(outputs[i].tensor, dtype);
    for (Tensor& item : outputs[i].items) item = convert(item, dtype);
  }
  write_values(folder, "output", outputs, graph.outputs);
}

}  // namespace ulpine::precision
