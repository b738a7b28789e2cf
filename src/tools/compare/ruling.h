#pragma once

#include <string>

#include "base/verdict.h"
#include "tools/compare/pairing.h"

namespace ulpine::diff {

struct Ruling {
  Verdict verdict = Verdict::ok;
  std::string reason;  // of `inconclusive`
};

// Is B's value A's, within the rounding of either segment and the steps that only one has? The two
// have as many elements. `overflow` means that a type of B's is too narrow for a finite value.
Ruling judge_claim(const Pairing& pairing, const Claim& claim);

}  // namespace ulpine::diff
