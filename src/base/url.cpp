#include "base/url.h"

#include <algorithm>
#include <cctype>

namespace ulpine {
namespace {

constexpr std::string_view kAfterScheme = "://";
constexpr size_t kNowhere = std::string_view::npos;

// People paste passwords with "/", "?" or "#" in them, and then a part stands where the host would.
bool may_be_password(std::string_view host, bool after_user) {
  if (host.starts_with('[')) return false;
  const size_t colon = host.rfind(':');
  if (colon == kNowhere) return after_user && host.find('.') == kNowhere && host != "localhost";
  return colon + 1 == host.size() || host.find_first_not_of("0123456789", colon + 1) != kNowhere;
}

}  // namespace

bool has_url_scheme(std::string_view text) {
  const size_t end = text.find(kAfterScheme);
  return end != kNowhere && end > 0 && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
         std::ranges::all_of(text.substr(0, end), [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '+' || letter == '-' || letter == '.';
         });
}

std::string shown_url(std::string_view url) {
  const size_t scheme_end = url.find(kAfterScheme);
  if (scheme_end == kNowhere) return std::string(url);
  const std::string_view start = url.substr(0, scheme_end + kAfterScheme.size());
  std::string_view rest = url.substr(start.size());
  bool guessed = false;
  for (bool after_user = false;; after_user = true) {
    const std::string_view host = rest.substr(0, rest.find_first_of("/?#"));
    size_t at = host.rfind('@');
    if (at == kNowhere && may_be_password(host, after_user)) {
      at = rest.find('@');
      guessed = guessed || at != kNowhere;
    }
    if (at == kNowhere) break;
    rest.remove_prefix(at + 1);
  }
  // A wrong guess may have ended inside the query.
  return std::string(start).append(rest.substr(0, rest.find_first_of(guessed ? "?#&" : "?#")));
}

std::string without_url_secrets(std::string_view message) {
  std::string shown;
  for (size_t start = 0; (start = message.find(kAfterScheme)) != kNowhere;) {
    std::string_view url = message.substr(start);
    url = url.substr(0, url.find_first_of(" \n\""));
    // The message's own punctuation.
    if (url.ends_with(':') || url.ends_with(',')) url.remove_suffix(1);
    shown.append(message.substr(0, start));
    const bool in_spec = shown.find(':', shown.find_last_of(" \n") + 1) != kNowhere;
    shown.append(in_spec ? std::string(url) : shown_url(url));
    message.remove_prefix(start + url.size());
  }
  return shown.append(message);
}

}  // namespace ulpine
