#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "api/common/model_request.h"
#include "api/common/reply.h"
#include "tools/precision/load_measured.h"
#include "tools/precision/measure.h"
#include "views/precision_report.h"

namespace ulpine {

inline constexpr int64_t kUsualSamples = 4;

struct PrecisionRequest : ModelRequest {
  std::vector<DType> dtypes;
  precision::TargetOptions target;
  precision::Method method;
  std::optional<double> seconds;
  precision::AllowedErrors allowed;  // only for perform()
  precision::ErrorLimit max_error;   // only for perform_keep_f32()
  std::optional<std::filesystem::path> out, csv;
};

// Throws InputError if the results could not be written. The two below begin with it.
void require_result_places(const PrecisionRequest& request);

Reply<PrecisionReport> perform(const PrecisionRequest& request, const Hooks& hooks);
Reply<MixedReport> perform_keep_f32(const PrecisionRequest& request, const Hooks& hooks);

}  // namespace ulpine
