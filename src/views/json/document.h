#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/json.h"
#include "judge/environment.h"
#include "judge/known.h"

// What all JSON documents share.
namespace ulpine {

using Json = nlohmann::ordered_json;

inline constexpr int kDocumentFormat = 1;

// Every document is made here: its format, its verb, the fields, and any environment.
std::string document(std::string_view verb, const Json& fields,
                     const Environment* environment = nullptr);

// Both are ASCII, and bytes that are not UTF-8 become U+FFFD. This one ends in a newline.
std::string indented(const Json& json);
std::string compact(const Json& json);

// JSON has no word for infinities and NaN, so they are text.
Json number(double value);

// The entries of --known that can go.
Json stale_json(std::span<const KnownEntry> entries);

// For reading a document back. Throws InputError if it is too deep, or else as the parser does.
Json parse_shallow(std::string_view text);
// Throws InputError if it names another format.
void require_own_format(const Json& json);

}  // namespace ulpine
