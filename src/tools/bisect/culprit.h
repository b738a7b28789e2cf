#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/description.h"
#include "tools/bisect/symptom.h"

namespace ulpine {

using Passes = std::vector<std::string>;

// What in the compiler causes a failure.
struct Culprit {
  enum class Kind : uint8_t {
    passes,     // it is right without these
    optimiser,  // it is right with optimisation off, but no pass that can be named does that
    kernel,     // it fails with no optimisation: a kernel, or the importer
    unknown,    // the backend has nothing to turn off, or cannot run the model without it
    against,    // it agrees with the reference; the backend that it is held against differs
    backend,    // it fails in this way on any model
    given,      // the values were made elsewhere
  };

  Kind kind = Kind::unknown;
  Passes passes;
  // Other sets that cure it too, mostly by keeping the culprit from firing.
  std::vector<Passes> alternatives;
  std::optional<BackendSpec> cure;  // the nearest spec that is right
};

std::string_view name_of(Culprit::Kind kind);

// One model, on whichever spec is asked for.
using JudgeOn = std::function<BackendTrial(const BackendSpec&)>;

class PassSearch {
 public:
  PassSearch(BackendSpec backend, const Description& description, const Symptom& symptom);

  Culprit blame(const JudgeOn& judge) const;
  // For a larger model around the one that was blamed, where a further pass may make the same
  // mistake. Says whether the culprit's cure now works there.
  bool extend(Culprit& culprit, const JudgeOn& judge) const;
  // For a smaller model, on a spec that may have fewer passes.
  void narrow(Culprit& culprit, const JudgeOn& judge) const;
  void add_alternatives(Culprit& culprit, const JudgeOn& judge) const;

  BackendSpec without(const Passes& passes, const Passes& more = {}) const;

 private:
  std::optional<Passes> fewest(const Passes& given, const Passes& among,
                               const JudgeOn& judge) const;
  std::optional<Passes> enough(const Passes& given, const Passes& among,
                               const JudgeOn& judge) const;

  BackendSpec backend_;
  const Description& description_;
  const Symptom& symptom_;
  Passes removable_;  // in the order in which they run, as far as that is known
};

}  // namespace ulpine
