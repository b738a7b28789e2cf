#pragma once

#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "process/process.h"
#include "process/spares.h"
#include "tensor/data.h"

namespace ulpine {

// The Python process that runs a framework's programs eagerly, lowers them and edits them, as
// docs/protocol.md has it. Any thread may ask.
class Tracer {
 public:
  Tracer(std::vector<std::string> command, const WorkerLimits& limits);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  struct Answer {
    nlohmann::json json;
    std::vector<Data> inputs;
    std::vector<Data> outputs;
  };
  // Throws InputError if the program is at fault, and Unsupported if the tracer lacks something.
  Answer ask(nlohmann::json request, std::optional<std::span<const Data>> inputs = {});

 private:
  std::mutex mutex_;
  std::shared_ptr<Spares> spares_;  // null once the process has failed
  std::string spare_key_;
  std::shared_ptr<Process> process_;
  double timeout_seconds_;
};

}  // namespace ulpine
