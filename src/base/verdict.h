#pragma once

#include <cstdint>
#include <string_view>

namespace ulpine {

// In rising order of gravity. The oracle gives ok, inconclusive, overflow and wrong.
enum class Verdict : uint8_t {
  ok,
  inconclusive,
  unsupported,
  overflow,
  wrong,
  error,
  timeout,
  crash,
};

std::string_view name_of(Verdict verdict);

inline bool is_finding(Verdict verdict) { return verdict >= Verdict::overflow; }

}  // namespace ulpine
