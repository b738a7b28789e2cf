#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/spec.h"
#include "ir/subject.h"
#include "judge/assessment.h"
#include "reference/settings.h"

namespace ulpine {

// A model or a segment whose outputs are wrong.
struct WrongPart {
  SubjectPtr subject;
  std::vector<OutputJudgement> outputs;
  std::function<Judgement(const Leeway&)> suppose;  // judges them again, with that leeway
};

// Tries the result, and then its first wrong segment, against what backends are known to do. A
// `wrong` may get its cause, and an `ok` notes on what --strict would refuse. The verdict stays.
// Not for a fixed tolerance.
void name_causes(const SubjectPtr& subject, const BackendSpec* backend,
                 const std::optional<WrongPart>& segment, Assessment& assessment);

}  // namespace ulpine
