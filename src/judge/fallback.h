#pragma once

#include "backend/pool.h"
#include "reference/settings.h"

namespace ulpine {

// Runs a node that the reference lacks on unoptimised ONNX Runtime, with the custom operators of
// any backend that the pool has been asked for. The pool must outlive it.
Fallback runtime_fallback(WorkerPool& pool);

}  // namespace ulpine
