#pragma once

#include <algorithm>
#include <string>
#include <unordered_set>

#include "ir/graph.h"
#include "judge/result.h"

namespace ulpine {

// How a case fails, put so that its smaller versions can be seen to fail in the same way.
class Symptom {
 public:
  Symptom(const BackendTrial& failure, const Model& model);

  Verdict verdict() const { return verdict_; }
  // The words of an error or a crash that do not depend on the model.
  const std::string& gist() const { return gist_; }
  bool shown_by(const BackendTrial& trial) const;
  // Whether the trial ended too early to show it.
  bool hidden_by(const BackendTrial& trial) const;

 private:
  std::string gist_of(const BackendTrial& trial) const;

  Verdict verdict_;
  std::unordered_set<std::string> names_;
  std::string gist_;
};

// The backend gave outputs, and nothing is known to be amiss with them.
inline bool is_healthy(const BackendTrial& trial) {
  return trial.verdict() <= Verdict::inconclusive;
}

inline bool fails(const BackendTrial& trial) { return is_finding(trial.verdict()); }

// An output has the wrong type or shape.
inline bool is_misshapen(const BackendTrial& trial) {
  return std::ranges::any_of(trial.judgement.outputs,
                             [](const OutputJudgement& output) { return !output.problem.empty(); });
}

}  // namespace ulpine
