#pragma once

#include "backend/description.h"
#include "backend/pool.h"
#include "base/random.h"

namespace ulpine {

// The spec with some of what it leaves open drawn at random: levels, modes and passes. Nothing
// that trades accuracy is turned on, and no device is changed.
BackendSpec vary_configuration(BackendSpec spec, const Description& description, Random& random);

// A backend that has this key can spend less on machine code, and still run all of its own passes.
inline constexpr const char* kCodegenKey = "codegen";
BackendSpec mostly_quick(BackendSpec spec, const Description& description, Random& random);

// `varied` with the lists of passes that `base` has.
BackendSpec with_passes_of(const BackendSpec& base, BackendSpec varied,
                           const Description& description);

// The baseline, with those levels and passes of `like` that it has and does not set itself.
BackendSpec configured_like(const BackendSpec& like, BackendSpec baseline, WorkerPool& pool);

}  // namespace ulpine
