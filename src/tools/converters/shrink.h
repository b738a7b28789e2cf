#pragma once

#include <functional>

#include "tools/converters/model_pair.h"

namespace ulpine::diff {

// A pair that fails, and the inputs of A on which it does.
struct FailingPair {
  ModelPair pair;
  std::vector<Data> inputs;
};

// The case is the one that the pair was compared on.
FailingPair with_failing_inputs(ModelPair pair, const Case& test_case);

// Cuts both models down to the segments of their first difference or, if those take different
// inputs, to all that leads up to it. Gives `whole` if neither still differs.
FailingPair cut_to_difference(const FailingPair& whole, Runtime& runtime);

// Takes nodes out of A for as long as the converter still fails in the same way, or until `stop`.
FailingPair shrink_through(const FailingPair& whole, const std::string& command, Runtime& runtime,
                           const std::function<bool()>& stop);

}  // namespace ulpine::diff
