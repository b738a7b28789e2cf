#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

// What readers of files tell the user without stopping, whichever verb called them.
namespace ulpine {

// Until this is called, warnings go nowhere.
void send_warnings_to(void (*listener)(std::string_view));

// Each message is passed on once, as a file may be read many times. From any thread.
void warn_once(const std::string& message);

template <typename... Args>
void warn(fmt::format_string<Args...> message, Args&&... args) {
  warn_once(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace ulpine
