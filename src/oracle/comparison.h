#pragma once

#include "oracle/band.h"
#include "oracle/judgement.h"

namespace ulpine {

struct Criteria {
  double limit;  // an element is wrong beyond this many sigmas
  double max_undecided = 1;
  bool wide_bands_decide = false;  // true for a tolerance, which the user chose
  // The share of elements that may borrow their neighbours' sigma: with few shadows, that many
  // have too small a one by chance.
  double unlucky_share = 0;
  bool nan_must_stay = false;    // where it enters an operator that may treat it either way
  bool zero_keeps_sign = false;  // which shows in the infinity that a division by it gives
};

// Compares one output with its band.
OutputJudgement compare_with_band(const std::string& name, const Band& band, const Data& got,
                                  const Criteria& criteria);

// Whether the band's range or candidates leave no room for that element of `got`.
bool is_ruled_out(const Band::Part& part, const Tensor& got, int64_t at);

// Whether NaN for a finite answer with these doubts is a finding, though nothing overflows.
inline bool may_be_singular(uint8_t doubts) {
  return doubts != 0 && (doubts & ~(kPole | kChoice | kOutOfRange)) == 0;
}

// Whether some of its elements are undecided for a reason that goes with the values of inputs.
bool is_undecided_by_values(const OutputJudgement& output);

// At least `inconclusive` if there are elements, and none was judged.
Verdict gravest(const std::vector<OutputJudgement>& outputs);

}  // namespace ulpine
