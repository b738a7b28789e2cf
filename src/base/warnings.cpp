#include "base/warnings.h"

#include <mutex>
#include <set>

namespace ulpine {
namespace {

struct Warnings {
  std::mutex mutex;
  void (*listener)(std::string_view) = nullptr;
  std::set<std::string> said;
};

Warnings& warnings() {
  static Warnings all;
  return all;
}

}  // namespace

void send_warnings_to(void (*listener)(std::string_view)) {
  const std::scoped_lock lock(warnings().mutex);
  warnings().listener = listener;
}

void warn_once(const std::string& message) {
  Warnings& all = warnings();
  const std::scoped_lock lock(all.mutex);
  if (all.listener != nullptr && all.said.insert(message).second) all.listener(message);
}

}  // namespace ulpine
