#pragma once

#include <vector>

#include "api/common/reply.h"
#include "backend/spec.h"
#include "judge/runtime.h"

namespace ulpine {

struct BackendsRequest {
  std::vector<BackendSpec> backends;  // all, if it is empty
  Limits limits;
};

Reply<BackendsReport> perform(const BackendsRequest& request, const Hooks& hooks);

}  // namespace ulpine
