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
    : spares_(current_resources()->spares),
      spare_key_(spare_key(command, limits)),
      process_(spares_ ? spare_tracer(*spares_, spare_key_) : nullptr),
      timeout_seconds_(std::max(limits.timeout_seconds, kLeastTraceSeconds)) {
  if (process_) return;
  WorkerLimits own = limits;
  if (own.memory_bytes == 0) own.memory_bytes = available_memory();
  process_ =
      std::make_shared<Process>(std::move(command), new_scratch_path(), own, Process::Talks::yes);
  process_->start();
}

Tracer::~Tracer() {
  if (spares_ && !has_failed_) spares_->offer(std::move(spare_key_), std::move(process_));
}

Tracer::Answer Tracer::ask(nlohmann::json request, std::optional<std::span<const Data>> inputs) {
  const std::scoped_lock lock(mutex_);
  if (inputs) request["inputs"] = WireWriter(process_->request_bytes()).values(*inputs);
  try {
    Answer answer{nlohmann::json::parse(process_->exchange(to_line(request), timeout_seconds_))};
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
    has_failed_ = true;
    throw TracerLost(fmt::format("in eager mode, {}{}", failure.what(),
                                 after_printing(process_->take_output())));
  }
}

}  // namespace ulpine
