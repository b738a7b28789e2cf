#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontends/program/language.h"
#include "ir/slice.h"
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

  // Whether its process has crashed or hung, and so lost its programs.
  bool has_failed() const { return has_failed_; }

 private:
  std::mutex mutex_;
  std::atomic<bool> has_failed_ = false;
  std::shared_ptr<Spares> spares_;
  std::string spare_key_;
  std::shared_ptr<Process> process_;
  double timeout_seconds_;
};

// From the answer to a request that lowers one. Throws Unsupported if the lowering is not valid.
Slice program_from(const std::shared_ptr<Tracer>& tracer, const Language* language,
                   Tracer::Answer answer);

}  // namespace ulpine
