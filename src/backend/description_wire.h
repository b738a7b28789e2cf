#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backend/description.h"

// The reply to `describe` in docs/protocol.md, for both of its sides.
namespace ulpine {

// Throws BackendFailure, or a JSON exception, for what the protocol does not allow.
Description read_description(const nlohmann::json& reply);
nlohmann::json description_reply(const Description& description);

}  // namespace ulpine
