#pragma once

#include "judge/assessment.h"
#include "judge/case.h"

namespace ulpine {

// What the oracle cannot know of a program, whose lowering is not its only meaning. It puts its
// effects into words, judges eager mode too, and takes back a verdict that rests on a bad lowering.
// For any other subject it does nothing.
void weigh_program(const Subject& subject, Assessment& assessment);

// Whether more inner values might change what that makes of it, from `inconclusive`.
bool stays_undecided(const Subject& subject, Judgement judgement);

}  // namespace ulpine
