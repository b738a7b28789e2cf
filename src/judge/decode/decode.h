#pragma once

#include "inputs/decoder.h"
#include "judge/judge.h"

namespace ulpine {

struct Decoded {
  Case steps;  // of one backend, with a sample for each step that was taken
  Result result;
};

// Runs the case's first sample as a prompt, then up to `further` steps on the same compiled model.
// Each is judged from the state that the backend itself gave. It stops at the first finding.
Decoded decode(const Case& test_case, const BackendSpec& backend, const Decoder& decoder,
               int64_t further, Runtime& runtime, const JudgeOptions& options);

}  // namespace ulpine
