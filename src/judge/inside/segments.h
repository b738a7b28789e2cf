#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/slice.h"
#include "judge/causes.h"
#include "oracle/oracle.h"

namespace ulpine {

// A random value of a program's lowering that is right whatever it is, such as a dropout's mask.
bool is_drawn(const Subject& subject, const std::string& value);
inline constexpr const char* kTakenAsDrawn = "random numbers are taken as the backend drew them";

// Whether it is undecided only because its band, which it keeps to, is wider than itself.
bool is_all_rounding(const OutputJudgement& output);

struct SegmentsJudgement {
  Inside inside;
  std::optional<WrongPart> wrong;  // the segment of the first wrong value
  // Of that value, as in Judgement.
  int shadows = 0;
  bool provisional = false;
  // Of the model's outputs that were reached, each from the values before it.
  std::map<std::string, OutputJudgement> outputs;
  std::vector<std::string> notes;
  bool disputes_trust = false;  // a trusted node's value differs, and was taken as it is
  bool takes_draws = false;     // so was a random one
};

// Judges each value in `seen` from the nearest ones before it, which stand in for the truth once
// they have passed. So rounding does not add up over the model, and doubt ends at the next value.
// Stops at the first that is wrong. `seen` holds one run of a backend, without the inputs.
// Values in `settled` are taken as they are.
SegmentsJudgement judge_segments(const Subject& subject, std::span<const Data> inputs,
                                 NamedValues seen, const OracleSettings& settings,
                                 const std::set<std::string>& settled = {});

// The same for every output, whatever those before it are found to be. `got` has one value each.
std::map<std::string, OutputJudgement> judge_each_output(const Subject& subject,
                                                         std::span<const Data> inputs,
                                                         std::span<const Data> got,
                                                         const OracleSettings& settings);

}  // namespace ulpine
