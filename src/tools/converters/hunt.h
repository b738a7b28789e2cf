#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "tools/converters/shrink.h"
#include "tools/generate/generate.h"

namespace ulpine::diff {

struct ConverterBug {
  std::string id;  // the same in every hunt
  std::string symptom;
  Verdict verdict = Verdict::wrong;
  int64_t nodes = 0;
  int64_t tests = 0;  // that showed it
};

struct HuntResult {
  int64_t tests = 0;
  double seconds = 0;
  std::map<std::string, int64_t> outcomes;  // by verdict
  std::vector<ConverterBug> bugs;
};

struct Hunt {
  std::string command;
  uint64_t seed = 0;
  GenerateOptions generate;
  bool graphs = true;
  bool near_misses = true;
  std::optional<double> seconds;
  std::optional<int64_t> count;

  std::function<bool()> interrupted;  // from any thread
  std::function<void(const ConverterBug&, const FailingPair&)> on_bug;
  std::function<void(const HuntResult&)> on_progress;
};

// Puts generated models through the converter, and shrinks each new kind of failure. Tests run in
// parallel and are recorded in order, so the bugs depend only on the seed and the count.
HuntResult hunt_for_bugs(const Hunt& hunt, Runtime& runtime);

}  // namespace ulpine::diff
