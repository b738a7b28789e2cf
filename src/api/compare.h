#pragma once

#include <optional>
#include <string>

#include "api/common/model_request.h"
#include "api/common/reply.h"
#include "tools/converters/model_pair.h"
#include "views/compare_report.h"

namespace ulpine {

struct CompareRequest : ModelRequest {
  std::optional<std::string> through;  // the command that makes the second model
  std::optional<diff::MaxError> max_error;
  std::optional<size_t> effects;
  bool all = false;
};

Reply<CompareReport> perform(const CompareRequest& request, const Hooks& hooks);

// The steps of that. The last two throw Unsupported for a model that cannot be loaded.
CompareReport blank_report(const CompareRequest& request, const Runtime& runtime);
Case load_first_model(const CompareRequest& request);
diff::ModelPair compare_requested(const CompareRequest& request, const Case& first,
                                  Runtime& runtime, const Hooks& hooks);

// Whether these are two models that `compare` would pair by name. Throws nothing.
bool look_like_versions(std::span<const std::string> models);

}  // namespace ulpine
