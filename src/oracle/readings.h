#pragma once

#include <functional>

#include "oracle/judgement.h"
#include "reference/engine/reading.h"

namespace ulpine {

struct ReadJudgement {
  Judgement judgement;
  Reading reading;
};

// The mildest judgement under any fair reading of the specification, from that under the first.
// Of several that are wrong, it is the nearest. Unless the first is open and not `ok`, `judge` is
// never called.
ReadJudgement by_nearest_reading(ReadJudgement first,
                                 const std::function<Judgement(Reading&)>& judge);

}  // namespace ulpine
