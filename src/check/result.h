#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/environment.h"
#include "oracle/judgement.h"
#include "oracle/tolerance.h"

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

inline bool is_finding(Verdict verdict) { return verdict >= Verdict::overflow; }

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

// One backend on one sample.
struct BackendTrial {
  std::string backend;  // its spec, or kGot
  std::string product;  // "onnxruntime"; empty if no backend ran
  std::string version;
  std::string device;
  int64_t sample = 0;

  std::string truth{kReference};  // or kExpected, or the spec of a second backend
  std::optional<Tolerance> tolerance;

  Judgement judgement;      // has the verdict even when there were no outputs to judge
  std::string message;      // why there were none
  std::string last_output;  // of a backend that failed
  std::string hint;
  std::vector<std::string> unreached;  // as Case::unreached

  bool known = false;                   // accepted by a list of known deviations
  std::string saved;                    // the folder that holds its case or its outputs, if any
  std::vector<std::string> own_values;  // the user's weights and inputs that are in that folder
  std::vector<SavedOutput> files;
  std::optional<Layers> layers;

  Verdict verdict() const { return judgement.verdict; }
};

struct Result {
  Environment environment;
  std::vector<BackendTrial> trials;  // by backend, then by sample
};

}  // namespace ulpine
