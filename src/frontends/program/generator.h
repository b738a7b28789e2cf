#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "frontends/program/program_subject.h"

namespace ulpine {

// A tracer has crashed or hung, in eager mode.
struct TracerLost : InputError {
  using InputError::InputError;
};

struct ProgramSize {
  int strands = 1;  // parts that share nothing but the compilation
  int steps = 1;    // the most templates in each
};

// Has tracers make random programs. A program has its tracer to itself for as long as it lives, so
// that no other's crash can reach it. Any thread may call.
class ProgramGenerator {
 public:
  // It follows from the setup's seed. With `hasty`, what stands for eager mode may be compiled.
  // For TVMScript, `ancestors` has the seeds of the programs that it varies, the oldest first.
  // Throws as load_program() does.
  Slice generate(const TracerSetup& setup, ProgramSize size, bool hasty,
                 std::span<const int64_t> ancestors);

 private:
  std::shared_ptr<Tracer> idle_tracer(const TracerSetup& setup);

  std::mutex mutex_;
  std::map<std::vector<std::string>, std::vector<std::shared_ptr<Tracer>>> tracers_;  // by command
};

}  // namespace ulpine
