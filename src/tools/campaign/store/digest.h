#pragma once

#include <cstdint>
#include <string_view>

#include "base/random.h"

namespace ulpine {

// FNV-1a, then mixed. Stores hold these, so it must never change, as std::hash may.
constexpr uint64_t digest(std::string_view bytes, uint64_t so_far = 0) {
  uint64_t hash = 0xcbf29ce484222325ULL;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3ULL;
  return mix(so_far, hash);
}

}  // namespace ulpine
