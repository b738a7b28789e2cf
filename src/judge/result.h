#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "judge/environment.h"
#include "oracle/judgement.h"
#include "oracle/tolerance.h"
#include "reference/settings.h"

namespace ulpine {

// Stand where a backend's spec would.
inline constexpr std::string_view kGot = "got";
inline constexpr std::string_view kExpected = "expected";
inline constexpr std::string_view kReference = "reference";

struct SavedOutput {
  std::string name;
  std::string type;
  std::string file;
};

// One value that a node computes.
struct Layer {
  std::string node;
  std::string op;
  int64_t index = 0;
  OutputJudgement value;
};

struct Layers {
  std::vector<Layer> rows;
  std::string stopped;  // why the rows end early, if they do

  const Layer* first_finding() const {
    for (const Layer& layer : rows) {
      if (is_finding(layer.value.verdict)) return &layer;
    }
    return nullptr;
  }
};

struct Assessment;  // in judge/assessment.h

// How a result stands to the baseline's on the same test. An `old` failure is the baseline's too,
// and a `flaky` one comes too seldom to tell.
enum class Change : uint8_t { none, fixed, old, flaky, regression };

inline const char* name_of(Change change) {
  constexpr std::array kNames = {"none", "fixed", "old", "flaky", "regression"};
  return kNames.at(static_cast<size_t>(change));
}

// One backend on one sample.
struct BackendTrial {
  std::string backend;  // its spec, or kGot
  std::string product;  // "onnxruntime"; empty if no backend ran
  std::string version;
  std::string device;
  std::string precision;              // as Placement::precision
  Platform platform = Platform::cpu;  // whose accuracy it was held to
  int64_t sample = 0;
  std::optional<int64_t> step;  // of --decode; 0 is the prompt

  std::string truth{kReference};  // or kExpected, or the spec of a second backend
  std::optional<Tolerance> tolerance;

  Judgement judgement;      // has the verdict even when there were no outputs to judge
  std::string message;      // why there were none
  std::string last_output;  // of a backend that failed
  std::string hint;
  std::vector<std::string> unreached;  // as Case::unreached
  bool of_kernel = false;              // which is never traced, so that it cannot be searched

  bool known = false;  // accepted, by a list of known deviations or as Change::old
  std::optional<Verdict> baseline;
  Change change = Change::none;
  std::string saved;                    // the folder that holds its case or its outputs, if any
  std::vector<std::string> own_values;  // the user's weights and inputs that are in that folder
  std::vector<SavedOutput> files;
  std::optional<Layers> layers;
  std::shared_ptr<const Assessment> assessment;  // see JudgeOptions::keeps_assessments

  Verdict verdict() const { return judgement.verdict; }
  // To follow the verdict: " (known)", " (old)" or nothing.
  std::string standing() const {
    if (known && change != Change::old) return " (known)";
    return change == Change::none ? "" : " (" + std::string(name_of(change)) + ")";
  }
};

// Of a backend's trials, a report shows the one for which this is greatest.
inline auto gravity_of(const BackendTrial& trial) {
  int64_t undecided = 0;
  double detectable = 0;
  for (const OutputJudgement& output : trial.judgement.outputs) {
    undecided += output.undecided;
    detectable = std::max(detectable, output.detectable_relative);
  }
  const bool fresh = trial.verdict() != Verdict::ok && !trial.known;
  return std::tuple(fresh, trial.verdict(), undecided, detectable);
}

struct Result {
  Environment environment;
  std::vector<BackendTrial> trials;  // by backend, then by sample
};

}  // namespace ulpine
