#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ulpine {

// The user's file or arguments are at fault. The command line exits with 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

// The input is valid, but ulpine itself lacks something that it needs.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

// Runs `action`, and puts "origin: " before the message of an error that it throws.
template <typename Action>
auto naming(std::string_view origin, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", origin, error.what()), error.hint());
  } catch (const Unsupported& error) {
    throw Unsupported(fmt::format("{}: {}", origin, error.what()));
  }
}

}  // namespace ulpine
