#pragma once

#include <string_view>

// A library that lacks memory or threads may end the process, even with the status of a finding.
// Linking this file turns that into an error with status 2, from before main() on.
namespace ulpine {

// Prints an error and ends the process, without unwinding.
[[noreturn]] void give_up(std::string_view cause) noexcept;

}  // namespace ulpine
