#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backend/description.h"

// The reply to `describe` in docs/protocol.md, for both of its sides.
namespace ulpine {

// How a worker's `unsupported` begins when its device takes no node of the model.
inline constexpr std::string_view kAllOnProcessor = "all of the model would run on the processor";

// Throws BackendFailure, or a JSON exception, for what the protocol does not allow.
Description read_description(const nlohmann::json& reply);
nlohmann::json description_reply(const Description& description);
// One option of that reply, which `backends --json` shows too.
nlohmann::ordered_json option_json(const OptionInfo& option);

}  // namespace ulpine
