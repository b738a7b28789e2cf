#pragma once

#include <span>
#include <vector>

#include "tools/precision/measurement.h"
#include "tools/precision/truth/arbiter.h"

namespace ulpine::precision {

// One output as the reference has it. Absent unless the output is measured.
struct Truth {
  Tensor exact;   // float64
  Tensor spread;  // of float64's own rounding; absent if that is negligible
};

// `wide` is as MeasuredModel::wide_feed gives it.
std::vector<Truth> truth_of(const MeasuredModel& target, std::span<const Data> wide,
                            bool with_spread);

// All that one call took and gave.
struct Round {
  const Batch& batch;
  std::vector<Data> wide;  // after rounding
  std::vector<Data> feed;
  std::vector<Truth> truth;
  std::vector<Data> got;
};

// Adds up the errors of many calls. The target and the model must outlive it.
class Meter {
 public:
  // `model` takes `capacity` candidates.
  Meter(const MeasuredModel& target, const Model& model, const Method& method, const Plan& plan);

  // Fills `scores`, unless that is null.
  void take(const Round& round, Scores* scores);
  Findings finish();

  const Findings& findings() const { return findings_; }

 private:
  // A run of one output's elements, which is in `chunk_`.
  struct Stretch {
    const Round& round;
    size_t output;
    const FloatGrid& grid;
    int64_t results;  // of each candidate
    int64_t first = 0;
  };

  void mark_skipped(const Round& round);
  void take_stretch(const Stretch& at, Scores* scores);
  void leave_out(const Stretch& at);
  bool settle_doubts(const Stretch& at, const Tally& tally);
  bool ask_mpfr(const Stretch& at, int i);
  void note_records(const Stretch& at, const Tally& tally);
  void note_profile(const Stretch& at, const Tally& tally);
  Witness witness(const Stretch& at, int i) const;
  void score(const Stretch& at, Scores& scores) const;
  void take_input_rounding(const Round& round, Scores* scores);
  Batch real_inputs(const Batch& batch, int64_t stride);
  void confirm(Witness& witness);

  const MeasuredModel& target_;
  const Model& model_;
  const Method& method_;
  int64_t capacity_;
  int64_t rounding_stride_;
  Arbiter arbiter_;
  Random random_;
  Chunk chunk_;
  std::vector<uint8_t> skipped_;  // by candidate; empty if none is
  double plainest_non_finite_ = HUGE_VAL;
  Findings findings_;
};

}  // namespace ulpine::precision
