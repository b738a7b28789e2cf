#pragma once

#include <algorithm>
#include <cmath>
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

inline constexpr const char* kAllRounding =
    "rounding could hide an error as large as the output itself";

struct UndecidedCount {
  std::string reason;  // reads after "because": "a divisor is within rounding of zero"
  int64_t elements = 0;
};

// An error that many elements share, each of which rounding could explain alone.
struct Pattern {
  enum class Kind : uint8_t { gain, mean, rms };
  Kind kind = Kind::gain;
  int64_t item = -1;  // of a sequence
  int64_t axis = -1;  // negative for the whole tensor
  int64_t index = 0;  // along that axis
  // A share of the exact values, a difference from them, or a multiple of rounding's sigma.
  double found = 0;
  double allowed = 0;
};

inline const char* name_of(Pattern::Kind kind) {
  return kind == Pattern::Kind::gain ? "gain" : kind == Pattern::Kind::mean ? "mean" : "rms";
}

// How near an output is to the truth, over all elements that are finite in both.
struct Accuracy {
  double rms_error = 0;
  double sqnr_db = HUGE_VAL;
  double cosine = 1;
  double gain_error = 0;  // the share by which it is too large
  int64_t elements = 0;
};

struct OutputJudgement {
  std::string name;
  Verdict verdict = Verdict::ok;
  std::string type;  // what it should be: "float32[2,8]"
  int64_t elements = 0;
  int64_t wrong = 0;
  int64_t undecided = 0;
  int64_t overflowed = 0;  // among the undecided: infinity or NaN for a finite answer, or spoiled
  int64_t spoiled = 0;     // among those: finite, but far out after an overflow on the way
  int64_t singular = 0;    // among those: not finite, with no overflow on the way
  int64_t lost_nan = 0;    // among the undecided: a number where NaN entered
  int64_t saturated = 0;   // among the undecided: an integer at its type's limit, and not wrapped
  int64_t nan = 0;         // among the decided: rightly NaN
  int64_t infinite = 0;    // and rightly infinite
  int64_t flipped = 0;     // among those: with the other sign, as a zero had
  double max_sigma = 0;    // the largest error, in standard deviations of rounding
  double max_abs_error = 0;
  double max_wrong_error = 0;  // among the wrong elements
  // An error this large would have been seen in a typical element; also relative to the output's
  // typical magnitude.
  double detectable = 0;
  double detectable_relative = 0;
  std::optional<Accuracy> accuracy;  // absent if it has the wrong type or shape
  std::optional<Pattern> pattern;    // that makes it wrong, although no element is
  std::optional<WorstElement> worst;
  std::vector<UndecidedCount> undecided_reasons;
  std::string doubt_node;  // "label (Op)" of the first node that made an element undecided
  // A fault of the output as a whole, such as its shape or dtype, as a sentence.
  std::string problem;
};

// The first value that is wrong although the backend's own operands were taken for the truth.
struct FirstWrong {
  std::string node;
  std::string op;
  int64_t index = 0;
  std::vector<size_t> segment;   // the places of the nodes that were judged together
  std::vector<int64_t> indices;  // their Node::index
  OutputJudgement value;
};

// What the backend's inner values showed.
struct Inside {
  int64_t values = 0;
  bool faithful = false;           // showing them left the outputs as they were
  double detectable_relative = 0;  // in a typical one
  std::optional<FirstWrong> first_wrong;
};

struct Judgement {
  Verdict verdict = Verdict::ok;  // the gravest of the outputs' and of `inside`
  std::vector<OutputJudgement> outputs;
  int shadows = 0;
  bool provisional = false;   // a `wrong` that OracleSettings::hasty left without proof
  std::string overflow_node;  // with `overflow`: "label (Op)" of the first node that is too narrow
  std::vector<std::string> trusted_nodes;  // computed by the fallback, and so not checked
  std::optional<Inside> inside;
  std::string cause;               // a known one, of a `wrong`
  std::vector<std::string> notes;  // what was allowed, and what else the user should know
  bool of_second_run = false;      // of the compiled model, whose first gave a better result

  bool is_wrong_only_inside() const {
    return verdict == Verdict::wrong && inside && inside->first_wrong &&
           std::ranges::count(outputs, Verdict::wrong, &OutputJudgement::verdict) == 0;
  }
};

}  // namespace ulpine
