#include "api/common/reply.h"

#include <system_error>

#include "base/error.h"
#include "base/ulimits.h"
#include "base/url.h"

namespace ulpine {

Refusal refusal_of(const std::exception& error) {
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const std::string message = no_memory ? "out of memory" : without_url_secrets(error.what());
  if (const std::string limit = ulimit_behind(message); !limit.empty()) {
    return {message, limit + ", which is too little for this; raise it"};
  }
  if (const auto* bad_input = dynamic_cast<const InputError*>(&error)) {
    return {message, without_url_secrets(bad_input->hint())};
  }
  if (no_memory) return {message, "use smaller inputs, or fewer --jobs"};
  if (dynamic_cast<const std::system_error*>(&error) != nullptr) return {message};
  return {message, "this is probably a bug in ulpine; please report it"};
}

}  // namespace ulpine
