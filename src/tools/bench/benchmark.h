#pragma once

#include <functional>
#include <string_view>

#include "judge/runtime.h"
#include "tools/bench/measure.h"
#include "tools/bench/suite.h"
#include "tools/bench/workload.h"

namespace ulpine {

struct BenchSettings {
  bool verify = false;
  MinTime min_time;
  Limits limits;
  size_t most_download_bytes = TransferLimits().bytes;
  LoadProgram load_program;
};

// One case on one backend.
struct BenchTask {
  const BenchCase& bench_case;
  const Workload& workload;
  const BenchSettings& settings;
  const BackendSpec& backend;
};

using ShowBenchStep = std::function<void(std::string_view)>;

// Compiles, verifies and times, and fills in `result`. Metrics that it has already are kept in
// place of a new timing, unless the program fails. Throws InputError for bad input.
void run_benchmark(const BenchTask& task, TimedProgram& program, Runtime& runtime,
                   const ShowBenchStep& show, BenchResult& result);

}  // namespace ulpine
