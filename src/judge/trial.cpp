#include "judge/trial.h"

#include <algorithm>

#include "base/error.h"
#include "judge/exercise/our_choices.h"
#include "judge/fallback.h"
#include "oracle/oracle.h"
#include "reference/node_error.h"
#include "reference/reference.h"

namespace ulpine {
namespace {

std::string device_of(const BackendSpec& backend, const Description& description) {
  for (const std::string_view key : {"device", "provider", "target"}) {
    if (std::string given = option_text(backend, key); !given.empty()) return given;
    const auto option = std::ranges::find(description.options, key, &OptionInfo::key);
    if (option != description.options.end()) return option->default_value;
  }
  return backend_kind(backend.name).worker == BackendKind::Worker::command ? "" : "cpu";
}

}  // namespace

BackendTrial blank_trial(const BackendSpec& backend, WorkerPool& pool) {
  return blank_trial(backend, pool.describe(backend));
}

BackendTrial blank_trial(const BackendSpec& backend, const Description& description) {
  return {.backend = to_string(backend),
          .product = description.product,
          .version = description.version,
          .device = device_of(backend, description)};
}

void name_after(const BackendTrial& blank, BackendTrial& trial) {
  trial.backend = blank.backend;
  trial.product = blank.product;
  trial.version = blank.version;
  if (trial.device.empty()) trial.device = blank.device;
}

void record_failure(BackendTrial& trial, const Observation& observation) {
  trial.judgement.verdict = observation.verdict;
  trial.message = observation.message;
  trial.last_output = observation.last_output;
}

std::string our_lack(std::string_view lacked) {
  return fmt::format("not supported by ulpine itself: {}", lacked);
}

void record_our_lack(BackendTrial& trial, std::string_view lacked) {
  trial.judgement = {.verdict = Verdict::unsupported};
  trial.message = our_lack(lacked);
}

InputError about_sample(const InputError& error, const Case& test_case, const Sample& sample) {
  std::string message = error.what();
  if (test_case.samples.size() > 1) message = fmt::format("sample {}: {}", sample.number, message);
  const Model& model = test_case.subject->model();
  const auto* refusal = dynamic_cast<const NodeError*>(&error);
  bool generated = refusal != nullptr && !missing_inputs(model, sample.given).empty();
  if (generated) {
    const auto node = std::ranges::find(model.graph.nodes, refusal->outputs, &Node::outputs);
    generated =
        node == model.graph.nodes.end() || OurChoices(model, sample.given).could_suit(*node);
  }
  return InputError(message, error.hint().empty() && generated
                                 ? "some inputs were generated; if they do not suit the model, use "
                                   "--input, --shape or --dim"
                                 : error.hint());
}

void require_valid(const Model& model, std::span<const Data> inputs, Runtime& runtime) {
  try {
    run_reference(model, inputs, runtime_fallback(runtime.pool()));
  } catch (const Unsupported&) {
    return;  // ONNX's checker passed it, and no more can be known
  }
}

}  // namespace ulpine
