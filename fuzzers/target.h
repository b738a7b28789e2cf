#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/resources.h"

namespace ulpine {

// Each target defines this. It may throw InputError, which is how bad input should end.
void fuzz(std::string_view bytes);

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

}  // namespace ulpine

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Small, so that a claim of a large tensor is refused and costs no time.
  ulpine::current_resources()->memory_limit = size_t{64} << 10;
  try {
    ulpine::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const ulpine::InputError& error) {
    ulpine::require(*error.what() != '\0', "a refusal has a message");
  }
  return 0;
}
