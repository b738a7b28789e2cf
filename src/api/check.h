#pragma once

#include <filesystem>
#include <optional>

#include "api/common/model_request.h"
#include "api/common/reply.h"

namespace ulpine {

struct CheckRequest : ModelRequest {
  JudgingRequest judging;
  std::vector<std::string> got;
  bool expected = false;
  bool programs = false;  // a folder's samples of GraphNet are run
  bool layers = false;
  std::optional<int64_t> decode;    // steps after the prompt
  std::vector<std::string> states;  // as --state takes them
  std::optional<std::filesystem::path> out;
  std::vector<std::filesystem::path> known;
  std::optional<BackendSpec> baseline;
  bool illustrated = false;
};

Reply<Report> perform(const CheckRequest& request, const Hooks& hooks);

}  // namespace ulpine
