#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

// What all JSON documents share.
namespace ulpine {

inline constexpr int kDocumentFormat = 1;
// Documents that are read back are refused past this, before they can exhaust the stack.
inline constexpr int kDeepestJson = 32;

inline std::string document(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

// JSON has no word for these three.
inline nlohmann::ordered_json number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

}  // namespace ulpine
