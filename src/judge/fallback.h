#pragma once

#include <span>

#include "backend/pool.h"
#include "reference/settings.h"

namespace ulpine {

// Runs a node that the reference lacks on unoptimised ONNX Runtime, with the custom operators of
// the first of `judged` that has any. The pool must outlive it.
Fallback runtime_fallback(WorkerPool& pool, std::span<const BackendSpec> judged = {});

}  // namespace ulpine
