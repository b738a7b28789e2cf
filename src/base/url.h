#pragma once

#include <string>
#include <string_view>

// A URL's secrets are its user, password, query and fragment, whatever its scheme.
namespace ulpine {

// Whether it begins with "SCHEME://".
bool has_url_scheme(std::string_view text);

// One URL without its secrets. What holds no "://" is returned as it is.
std::string shown_url(std::string_view url);

// A message without the secrets of any URL in it. A backend's spec, NAME:key=URL, stays whole, as
// the user may be asked to trust it.
std::string without_url_secrets(std::string_view message);

}  // namespace ulpine
