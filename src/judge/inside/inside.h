#pragma once

#include <functional>

#include "judge/assessment.h"
#include "judge/case.h"
#include "judge/causes.h"
#include "judge/inside/taps.h"

namespace ulpine {

// Whether nodes read any of its outputs.
bool has_inner_outputs(const Graph& graph);

// Whether the case asks for it, given what the outputs showed. With `locates`, `auto` also looks
// for the first wrong node of a `wrong`.
bool wants_inside(const Case& test_case, const Assessment& assessment, bool locates);

// Adds what the inner values show to the judgement. Without a tapper, those are the outputs that
// other nodes read. Gives the first wrong segment, if there is one. The search for taps goes on
// for longer while the result `is_undecided`.
std::optional<WrongPart> look_inside(const Subject& subject, Tapper* tapper, Assessment& assessment,
                                     const std::function<bool(const Judgement&)>& is_undecided);

}  // namespace ulpine
