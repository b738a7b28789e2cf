#pragma once

#include <filesystem>

#include "api/common/model_request.h"
#include "api/common/reply.h"

namespace ulpine {

struct RunRequest : ModelRequest {
  std::filesystem::path out;
  bool dump_ir = false;
};

Reply<Report> perform(const RunRequest& request, const Hooks& hooks);

}  // namespace ulpine
