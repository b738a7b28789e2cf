#include "views/json/document.h"

#include <cmath>

#include "base/error.h"
#include "base/json.h"

namespace ulpine {
namespace {

// More could exhaust the stack.
constexpr int kDeepestJson = 32;

}  // namespace

std::string document(std::string_view verb, const Json& fields, const Environment* environment) {
  Json json = {{"format", kDocumentFormat}, {"verb", verb}};
  json.update(fields);
  if (environment != nullptr) {
    json["environment"] = {{"ulpine", environment->ulpine},
                           {"processor", environment->processor},
                           {"features", environment->features},
                           {"threads", environment->threads}};
  }
  return indented(json);
}

std::string indented(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string compact(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

Json stale_json(std::span<const KnownEntry> entries) {
  Json json = Json::array();
  for (const KnownEntry& entry : entries)
    json.push_back({{"line", entry.line}, {"entry", entry.text}});
  return json;
}

Json parse_shallow(std::string_view text) {
  require_json_depth(text, kDeepestJson);
  return Json::parse(text);
}

void require_own_format(const Json& json) {
  if (!json.contains("format") || json["format"] == kDocumentFormat) return;
  refuse("it has format {}, and this ulpine reads format {}", json["format"].dump(),
         kDocumentFormat);
}

}  // namespace ulpine
