#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/verdict.h"
#include "tensor/tensor.h"

namespace ulpine {

struct WorstElement {
  Shape index;
  double got = 0;
  double expected = 0;
  double band = 0;  // the largest difference that would have been accepted
  // Integers in full, as a double cannot hold them all. Empty for floats.
  std::string got_text;
  std::string expected_text;
};

struct UndecidedCount {
  std::string reason;  // reads after "because": "a divisor is within rounding of zero"
  int64_t elements = 0;
};

struct OutputJudgement {
  std::string name;
  Verdict verdict = Verdict::ok;
  std::string type;  // what it should be: "float32[2,8]"
  int64_t elements = 0;
  int64_t wrong = 0;
  int64_t undecided = 0;
  int64_t overflowed = 0;  // among the undecided: infinity or NaN for a finite answer
  int64_t nan = 0;         // among the decided: rightly NaN
  int64_t infinite = 0;    // and rightly infinite
  double max_sigma = 0;    // the largest error, in standard deviations of rounding
  double max_abs_error = 0;
  // An error this large would have been seen in a typical element; also relative to the output's
  // typical magnitude.
  double detectable = 0;
  double detectable_relative = 0;
  std::optional<WorstElement> worst;
  std::vector<UndecidedCount> undecided_reasons;
  // A fault of the output as a whole, such as its shape or dtype, as a sentence.
  std::string problem;
};

struct Judgement {
  Verdict verdict = Verdict::ok;  // the gravest of the outputs'
  std::vector<OutputJudgement> outputs;
  int shadows = 0;
  std::string overflow_node;  // with `overflow`: "label (Op)" of the first node that is too narrow
  std::vector<std::string> trusted_nodes;  // computed by the fallback, and so not checked
};

}  // namespace ulpine
