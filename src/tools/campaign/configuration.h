#pragma once

#include "backend/description.h"
#include "base/random.h"

namespace ulpine {

// The spec with some of what it leaves open drawn at random: levels, modes and passes. Nothing
// that trades accuracy is turned on, and no device is changed.
BackendSpec vary_configuration(BackendSpec spec, const Description& description, Random& random);

// `varied` with the lists of passes that `base` has.
BackendSpec with_passes_of(const BackendSpec& base, BackendSpec varied,
                           const Description& description);

}  // namespace ulpine
