#include "frontends/program/tracer.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "base/resources.h"
#include "frontends/program/generator.h"
#include "process/failure.h"
#include "process/wire.h"

namespace ulpine {
namespace {

// The first answer waits for the framework to be imported.
constexpr double kLeastTraceSeconds = 120;

// It has dropped the programs of its last user. Null if there is none, or if it has died.
std::shared_ptr<Process> spare_tracer(Spares& spares, const std::string& key) {
  auto process = std::static_pointer_cast<Process>(spares.take(key));
  try {
    if (process) process->exchange(to_line({{"request", "forget"}}), kLeastTraceSeconds);
  } catch (const BackendFailure&) {
    return nullptr;
  }
  return process;
}

}  // namespace

Tracer::Tracer(std::vector<std::string> command, const WorkerLimits& limits)
    : command_(std::move(command)),
      limits_(limits),
      spares_(current_resources()->spares),
      spare_key_(spare_key(command_, limits)),
      process_(spares_ ? spare_tracer(*spares_, spare_key_) : nullptr) {
  limits_.timeout_seconds = std::max(limits.timeout_seconds, kLeastTraceSeconds);
  if (limits_.memory_bytes == 0) limits_.memory_bytes = available_memory();
  if (!process_) start();
}

Tracer::~Tracer() {
  if (spares_ && process_) spares_->offer(std::move(spare_key_), std::move(process_));
}

void Tracer::start() {
  process_ = std::make_shared<Process>(command_, new_scratch_path(), limits_, Process::Talks::yes);
  process_->start();
}

Tracer::Answer Tracer::ask(nlohmann::json request, std::optional<std::span<const Data>> inputs) {
  const std::scoped_lock lock(mutex_);
  if (request.at("request") == "forget") {
    programs_.clear();
    lost_.clear();
    losses_ = 0;
  }
  Answer answer = exchange(request, inputs);
  if (answer.json.contains("number")) {
    Recipe recipe{.request = std::move(request), .number = answer.json["number"].get<size_t>()};
    if (inputs) recipe.inputs.emplace(inputs->begin(), inputs->end());
    answer.json["number"] = programs_.size();
    programs_.push_back(std::move(recipe));
  }
  return answer;
}

size_t Tracer::present_number(Recipe& program) {
  if (program.number) return *program.number;
  const nlohmann::json reply = exchange(program.request, program.inputs).json;
  if (!reply.contains("number")) throw TracerLost("in eager mode, the program no longer runs");
  return program.number.emplace(reply["number"].get<size_t>());
}

Tracer::Answer Tracer::exchange(nlohmann::json request,
                                std::optional<std::span<const Data>> inputs) {
  if (!process_) start();
  if (request.contains("number"))
    request["number"] = present_number(programs_.at(request["number"].get<size_t>()));
  if (inputs) request["inputs"] = WireWriter(process_->request_bytes()).values(*inputs);
  try {
    Answer answer{
        nlohmann::json::parse(process_->exchange(to_line(request), limits_.timeout_seconds))};
    const nlohmann::json& reply = answer.json;
    const std::string message = reply.value("message", "");
    if (reply.at("status") == "refused") throw InputError(message, reply.value("hint", ""));
    if (reply.at("status") == "crash") throw BackendFailure(Verdict::crash, message);
    if (reply.at("status") != "ok") throw Unsupported(message);
    const auto values = [&](const char* key) {
      return read_values(process_->reply_bytes(), reply.value(key, nlohmann::json::array()));
    };
    answer.inputs = values("inputs");
    answer.outputs = values("outputs");
    return answer;
  } catch (const BackendFailure& failure) {
    process_->stop();
    lost_.push_back(std::move(process_));
    ++losses_;
    for (Recipe& program : programs_) program.number.reset();
    throw TracerLost(fmt::format("in eager mode, {}{}", failure.what(),
                                 after_printing(lost_.back()->take_output())));
  }
}

}  // namespace ulpine
