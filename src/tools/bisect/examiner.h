#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "ir/slice.h"
#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"
#include "tools/bisect/reference_values.h"
#include "tools/bisect/symptom.h"

namespace ulpine {

// How often a case failed when it was run again and again, unchanged.
struct Repeats {
  int runs = 0;
  int failures = 0;

  bool flaky() const { return failures > 0 && failures < runs; }
};

// Judges a case, and then models cut from it, on one backend. It counts the runs, and makes as
// many for each question as a flaky failure needs. Any thread may call judge().
class Examiner {
 public:
  // A case that passes is run `retries` more times, in case it fails only now and then.
  Examiner(Case test_case, BackendSpec backend, Runtime& runtime, int retries);

  // One trial for each sample, those that fail first. Generated inputs that test too little are
  // replaced first, and further samples may be added.
  std::vector<BackendTrial> judge_whole(bool hasty = false);
  // The whole model with that sample's inputs. The sample's noise is used from now on.
  Slice choose_sample(int64_t number);
  std::vector<int64_t> sample_numbers() const;
  // It names no backend.
  Case case_of(const Slice& slice) const;

  // The first trial that is not healthy, if there is one.
  BackendTrial judge(const Slice& slice, const BackendSpec& backend, bool hasty = false);
  // Runs a failing slice again. If it is flaky after all, says so, and judge() becomes patient.
  bool turns_out_flaky(const Slice& slice, Verdict verdict);
  // The same for a slice that has passed on that spec, perhaps by luck.
  bool passed_by_luck(const Slice& slice, const BackendSpec& backend, const Symptom& symptom);
  // Whether the reference has nothing against the backend, whatever the case holds it against.
  bool agrees_with_reference(const Slice& slice);
  // Nothing unless the backend gives outputs.
  std::optional<std::vector<Data>> outputs_for(const Slice& slice);

  const std::vector<Sample>& samples() const { return test_case_.samples; }
  const BackendSpec& backend() const { return backend_; }
  const Judging& judging() const { return test_case_.judging; }
  Runtime& runtime() const { return runtime_; }
  const Repeats& repeats() const { return repeats_; }
  int64_t runs() const { return runs_; }
  // For a run that something else makes.
  void count_run(size_t nodes, int times = 1);

  // Called before a model of that many nodes is run that many times. It may throw to end the work.
  std::function<void(size_t nodes, int times)> before_run;
  // If set, it is asked of each part that fails. One that shows an old bug is `inconclusive`.
  std::function<bool(const Case&)> is_old;

 private:
  std::vector<BackendTrial> run(Case test_case, const BackendSpec& backend, int times);
  std::vector<std::vector<Data>> earlier_runs_of(const Slice& slice) const;
  void measure_flakiness(const Case& test_case, const BackendSpec& backend, Repeats seen);

  Case test_case_;
  Judging asked_;  // before judge_whole() fitted it to the failure
  BackendSpec backend_;
  Runtime& runtime_;
  int retries_;
  int64_t sample_ = 0;
  // For each of the chosen sample's earlier runs, the values of the whole model.
  std::optional<Slicer> whole_;
  mutable std::deque<ReferenceValues> earlier_;
  Repeats repeats_;
  int attempts_ = 1;
  std::atomic<int64_t> runs_ = 0;
};

}  // namespace ulpine
