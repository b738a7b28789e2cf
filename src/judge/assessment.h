#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/observation.h"
#include "oracle/acceptance.h"
#include "oracle/judgement.h"

namespace ulpine {

class Standard;

// A verdict with the evidence for it. Charts and reproducers are made from this, so they cannot
// disagree with the verdict.
struct Assessment {
  std::shared_ptr<Standard> standard;
  Observation observation;
  Judgement judgement;        // has the verdict even when there were no outputs to judge
  std::string message;        // why there were none
  bool by_rewritten = false;  // a mutant that passed by Lineage::rewritten

  // The band of each output. The verdict may have needed only a cheaper one, so this can take long.
  // Throws as run_reference does.
  std::vector<Acceptance> accepted() const;
};

// Throws InputError if the model is invalid for the standard's inputs.
Assessment assess(std::shared_ptr<Standard> standard, Observation observation);

}  // namespace ulpine
