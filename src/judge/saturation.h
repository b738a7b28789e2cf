#pragma once

#include <string>

#include "backend/spec.h"
#include "ir/graph.h"
#include "judge/environment.h"

namespace ulpine {

// Names saturation of uint8 x int8 products as the likely cause of a wrong result, if this model,
// backend and processor are open to it. Otherwise empty.
std::string saturation_hint(const Model& model, const BackendSpec& backend,
                            const Environment& environment);

}  // namespace ulpine
