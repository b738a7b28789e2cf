#pragma once

#include "backend/pool.h"
#include "reference/settings.h"

namespace ulpine {

// Runs a node that the reference lacks on unoptimised ONNX Runtime. The pool must outlive it.
Fallback runtime_fallback(WorkerPool& pool);

}  // namespace ulpine
