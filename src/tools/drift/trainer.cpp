#include "tools/drift/trainer.h"

#include <algorithm>

#include "backend/launch.h"
#include "base/error.h"
#include "base/json.h"
#include "process/failure.h"
#include "process/installation.h"
#include "process/wire.h"

namespace ulpine {
namespace {

using nlohmann::json;

// Importing a framework can take longer than any step that --timeout is meant for.
constexpr double kLeastStartSeconds = 120;

double number_of(const json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

std::optional<double> optional_number(const json& value) {
  return value.is_null() ? std::nullopt : std::optional(number_of(value));
}

TwinState read_twin(const json& twin, size_t layers) {
  TwinState state{.train_loss = optional_number(twin.at("train_loss")),
                  .loss = number_of(twin.at("loss")),
                  .accuracy = optional_number(twin.at("accuracy")),
                  .drift = number_of(twin.at("drift")),
                  .max_abs = number_of(twin.at("max_abs")),
                  .relative = number_of(twin.at("relative"))};
  for (size_t place = 0; place < layers; ++place) {
    state.layers.push_back(number_of(twin.at("layers").at(place)));
  }
  return state;
}

std::vector<uint8_t> bytes_of(const std::string& path) { return {path.begin(), path.end()}; }

}  // namespace

std::vector<std::string> trainer_command(const BackendSpec& spec) {
  if (spec.name != "torch" && spec.name != "tensorflow") {
    throw InputError(fmt::format("backend {} cannot train", spec.name),
                     "drift takes -b torch or -b tensorflow");
  }
  for (const auto& [key, value] : spec.options) {
    if (key != "python" && key != "device") {
      refuse("backend \"{}\": drift takes only the keys python and device", to_string(spec));
    }
  }
  std::vector<std::string> command = python_command(spec);
  command.push_back(own_file("share/ulpine/training/launch.py"));
  return command;
}

Trainer::Trainer(BackendSpec spec, const WorkerLimits& limits)
    : spec_(std::move(spec)),
      limits_(limits),
      process_(trainer_command(spec_), new_scratch_path(), limits, Process::Talks::yes) {
  process_.start();
}

json Trainer::ask(const json& request, double timeout_seconds) {
  std::string line;
  try {
    line = process_.exchange(to_line(request), timeout_seconds);
  } catch (const BackendFailure& failure) {
    throw BackendFailure(failure.verdict(),
                         failure.what() + after_printing(process_.take_output()));
  }
  json reply = json::parse(line, nullptr, false);
  if (!reply.is_object()) throw BackendFailure(Verdict::crash, "the trainer sent no valid answer");
  const std::string status = reply.value("status", "");
  const std::string message = reply.value("message", "");
  if (status == "ok") return reply;
  if (status == "refused") throw InputError(message, reply.value("hint", ""));
  if (status == "absent") {
    throw InputError(fmt::format("backend \"{}\" did not start: {}", to_string(spec_), message),
                     launch_hint(spec_));
  }
  throw BackendFailure(status == "unsupported" ? Verdict::unsupported : Verdict::error, message);
}

void Trainer::start(const DriftPlan& plan, DriftRun& run) {
  const std::string device = option_text(spec_, "device");
  json swaps = json::array();
  for (const std::string& swap : plan.swaps) swaps.push_back(bytes_of(swap));
  const json fields = {{"framework", spec_.name},
                       {"device", device.empty() ? "cpu" : device},
                       {"threads", limits_.threads},
                       {"operators", plan.operators},
                       {"dtype", plan.dtype},
                       {"data", bytes_of(plan.data)},
                       {"model", bytes_of(plan.model)},
                       {"swaps", swaps},
                       {"activation", plan.activation},
                       {"optimizer", plan.optimizer},
                       {"learning_rate", plan.learning_rate},
                       {"loss_scale", plan.loss_scale},
                       {"batch_size", plan.batch_size},
                       {"seed", plan.seed}};
  const json reply = ask({{"request", "start"}, {"plan", fields}},
                         std::max(limits_.timeout_seconds, kLeastStartSeconds));
  reply.at("product").get_to(run.product);
  reply.at("version").get_to(run.version);
  reply.at("activation").get_to(run.activation);
  reply.at("loss").get_to(run.loss);
  reply.at("train_examples").get_to(run.train_examples);
  reply.at("test_examples").get_to(run.test_examples);
  reply.at("batch_size").get_to(run.batch_size);
  reply.at("narrowed").get_to(run.narrowed);
  reply.at("kept").get_to(run.kept);
  for (const json& layer : reply.at("layers")) {
    run.layers.push_back({layer.at("name").get<std::string>(), layer.at("weights").get<int64_t>()});
  }
  layers_ = run.layers.size();
}

bool Trainer::step() {
  ++steps_;
  return ask({{"request", "step"}}, limits_.timeout_seconds).at("finite").get<bool>();
}

DriftRow Trainer::measure() {
  const json reply = ask({{"request", "measure"}}, limits_.timeout_seconds);
  return {steps_, read_twin(reply.at("baseline"), layers_), read_twin(reply.at("narrow"), layers_),
          read_twin(reply.at("nudged"), layers_)};
}

void Trainer::restart(uint64_t seed, bool apart) {
  seed_ = seed;
  ask({{"request", "restart"}, {"seed", seed}, {"apart", apart}},
      std::max(limits_.timeout_seconds, kLeastStartSeconds));
}

SeedLosses Trainer::losses() {
  constexpr std::string_view kPart = "only ";
  const json twins = ask({{"request", "losses"}}, limits_.timeout_seconds).at("losses");
  SeedLosses found{seed_, number_of(twins.at("baseline")), number_of(twins.at("narrow"))};
  for (const auto& [name, loss] : twins.items()) {
    if (name.starts_with(kPart)) found.parts[name.substr(kPart.size())] = number_of(loss);
  }
  return found;
}

}  // namespace ulpine
