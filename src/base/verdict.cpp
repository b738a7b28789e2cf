#include "base/verdict.h"

#include <array>

namespace ulpine {

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"ok",    "inconclusive", "unsupported", "overflow",
                                 "wrong", "error",        "timeout",     "crash"};
  return kNames.at(static_cast<size_t>(verdict));
}

}  // namespace ulpine
