#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What twins are trained on, and what becomes of them.
namespace ulpine {

// Fewer cannot show at 95% on which side of a line the median lies.
inline constexpr int64_t kLeastSeeds = 5;

struct DriftPlan {
  std::vector<std::string> operators;
  std::string dtype = "bfloat16";
  std::string data = "digits";
  std::string model;               // "file.py:function", or empty for the built-in network
  std::vector<std::string> swaps;  // each "what=file.py:name"
  std::string activation;
  std::string optimizer = "sgd";
  double learning_rate = 0;
  double loss_scale = 1;
  int64_t batch_size = 64;
  int64_t steps = 200;
  int64_t every = 20;
  uint64_t seed = 0;  // the first
  int64_t seeds = kLeastSeeds;
  bool ranks = false;  // whether each operator and swap is tried alone too

  std::string twin_name() const { return swaps.empty() ? dtype : "swapped"; }
};

// Distances are from the baseline twin.
struct TwinState {
  std::optional<double> train_loss;  // the mean since the last row
  double loss = 0;
  std::optional<double> accuracy;
  double drift = 0;            // the sum of `layers`
  std::vector<double> layers;  // the mean squared difference of each layer's weights
  double max_abs = 0;
  double relative = 0;

  bool finite() const {
    return std::isfinite(loss) && std::isfinite(train_loss.value_or(0)) && std::isfinite(drift);
  }
};

struct DriftRow {
  int64_t step = 0;
  TwinState baseline;  // float32
  TwinState narrow;    // with the chosen operators in the plan's type
  TwinState nudged;    // float32, from weights one ulp away
};

// Test losses at the end of training from one seed.
struct SeedLosses {
  uint64_t seed = 0;
  double baseline = 0;
  double narrow = 0;
  std::map<std::string, double> parts;  // with only that operator or swap
};

struct TrainedLayer {
  std::string name;
  int64_t weights = 0;
};

enum class DriftOutcome : uint8_t {
  running,
  finished,
  interrupted,
  overflow,  // only the narrow twin met infinity or NaN
  diverged,  // a float32 twin did
  unsupported,
  error,
  crash,
  timeout
};

inline std::string_view name_of(DriftOutcome outcome) {
  constexpr std::array kNames = {"running",     "finished", "interrupted", "overflow", "diverged",
                                 "unsupported", "error",    "crash",       "timeout"};
  return kNames[static_cast<size_t>(outcome)];
}

struct DriftRun {
  std::string backend;
  std::string product;
  std::string version;
  std::string activation;
  std::string loss;
  int64_t train_examples = 0;
  int64_t test_examples = 0;
  int64_t batch_size = 0;
  std::vector<TrainedLayer> layers;
  // How often a training pass calls each operator.
  std::map<std::string, int64_t> narrowed;
  std::map<std::string, int64_t> kept;
  std::vector<DriftRow> rows;  // of the first seed
  std::vector<SeedLosses> seeds;
  DriftOutcome outcome = DriftOutcome::running;
  std::string message;
  double seconds = 0;
};

}  // namespace ulpine
