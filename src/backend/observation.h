#pragma once

#include <string>
#include <vector>

#include "base/verdict.h"
#include "tensor/data.h"

namespace ulpine {

// One stage of a compiler's intermediate representation.
struct IrFile {
  std::string name;  // a plain file name: "relax.py", "optimised.onnx"
  std::string content;
};

// What a backend did with one set of inputs.
struct Observation {
  // `ok` means only that there are outputs, one for each of the model's. Otherwise `unsupported`,
  // `error`, `timeout` or `crash`. Passing the memory limit is a `crash`.
  Verdict verdict = Verdict::ok;
  std::vector<Data> outputs;
  std::vector<Data> second_outputs;  // of a second run on the same inputs, if they differ
  bool is_of_second_run = false;     // a failure, after a first run that gave outputs

  // The backend's own words: make them printable before showing them.
  std::string message;      // why there are no outputs
  std::string last_output;  // on failure, the last few KiB of its stdout and stderr

  double compile_seconds = 0;  // on the first input set of each compilation only
  double run_seconds = 0;
  std::vector<double> timings;  // seconds, one for each of RunOptions::timed_runs
  std::vector<IrFile> ir;       // on the first input set of each compilation only
};

}  // namespace ulpine
