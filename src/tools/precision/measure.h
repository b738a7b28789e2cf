#pragma once

#include <filesystem>
#include <functional>

#include "judge/runtime.h"
#include "tools/precision/measurement.h"

namespace ulpine::precision {

// Is told after each call how far the work is, and says whether to go on.
using Watch = std::function<bool(int64_t done, int64_t planned, double seconds)>;

// Whatever the backend does is in the result. Throws InputError.
Measurement measure(const std::shared_ptr<const MeasuredModel>& target, const BackendSpec& backend,
                    const Method& method, Runtime& runtime, const Watch& watch);

// Writes the worst input as a case, with the correct outputs, into a new or empty folder.
// It is as small as it can be while the backend gives the same result.
void save_worst(const Measurement& measurement, const std::filesystem::path& folder,
                Runtime& runtime);

// Whether it has operators that only the frameworks have.
bool needs_framework(const Model& model);

// What to tell the user if the backend, as an observation shows it, casts 16-bit floats up by
// itself.
std::string widening_note(const Observation& observation);
// The options that let widening_note() see it.
RunOptions options_to_see_widening(const BackendSpec& backend, DType dtype);
// The backend, allowed to compute in `dtype` where it would be held to float32.
BackendSpec free_to_use(BackendSpec backend, DType dtype);

using AllowedErrors = std::array<std::optional<double>, kMetrics.size()>;

// Makes the result `wrong` if an error is larger.
void hold_to(const AllowedErrors& allowed, Measurement& result);

}  // namespace ulpine::precision
