#include "base/url.h"

#include "target.h"

void ulpine::fuzz(std::string_view bytes) {
  require(without_url_secrets(bytes).size() <= bytes.size(), "a message only loses text");
  const std::string shown = shown_url(bytes);
  if (!has_url_scheme(bytes)) return;
  const std::string rest = shown.substr(shown.find("://") + 3);
  require(rest.find_first_of("?#") == std::string::npos, "no query or fragment is shown");
  require(rest.substr(0, rest.find('/')).find('@') == std::string::npos, "no user is shown");
}
