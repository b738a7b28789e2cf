#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

// The limits that the user's shell sets on this process, and so on the programs that it starts.
namespace ulpine {

// No fault of the input or of the backend, so it ends a search too. The command line exits with 2.
class UlimitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// "`ulimit -v` is 1 GiB", if that is set and `words` tell of a failure that it causes. Else empty.
std::string ulimit_behind(std::string_view words);

// Throws UlimitError if a program's failure, or what it printed, tells of a limit that is set.
void require_no_ulimit_behind(std::string_view failure, std::string_view printed = {});

}  // namespace ulpine
