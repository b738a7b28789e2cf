#include "check/trial.h"

#include <algorithm>

#include "base/error.h"
#include "check/fallback.h"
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
  const Description& description = pool.describe(backend);
  return {.backend = to_string(backend),
          .product = description.product,
          .version = description.version,
          .device = device_of(backend, description)};
}

void record_failure(BackendTrial& trial, const Outcome& outcome) {
  trial.judgement.verdict = outcome.verdict;
  trial.message = outcome.message;
  trial.last_output = outcome.last_output;
}

void record_our_lack(BackendTrial& trial, std::string_view lacked) {
  trial.judgement = {.verdict = Verdict::unsupported};
  trial.message = fmt::format("not supported by ulpine itself: {}", lacked);
}

void require_valid(const Model& model, std::span<const Data> inputs, Harness& harness) {
  try {
    run_reference(model, inputs, runtime_fallback(harness.pool()));
  } catch (const Unsupported&) {
    return;  // ONNX's checker passed it, and no more can be known
  }
}

}  // namespace ulpine
