#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tools/bench/fetch/transfer.h"

// A location is a path or a file:, http: or https: URL, and may end in "#sha256=HEX".
namespace ulpine {

inline constexpr std::string_view kDigestMark = "#sha256=";

// Of any scheme, even one that fetch() refuses.
bool is_url(std::string_view location);

// Without its digest, or the password and query that a URL may hold.
std::string shown_location(std::string_view location);

// The file or folder that a location stands for; an archive stands for its contents. Downloads and
// archives are kept in the cache, and without a digest the server is asked if they changed.
// Relative paths start at `base`. Throws InputError.
std::filesystem::path fetch(std::string_view location, const std::filesystem::path& base,
                            const TransferLimits& limits);

}  // namespace ulpine
