#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/spec.h"
#include "oracle/judgement.h"
#include "tools/precision/profile.h"
#include "tools/precision/search/strategy.h"

namespace ulpine::precision {

// One result, and the call that gave it.
struct Witness {
  std::vector<Data> feed;
  int64_t candidate = 0;
  size_t output = 0;
  int64_t element = 0;  // among that candidate's
  int64_t results = 1;  // that each candidate has in this output
  double got = 0;
  double exact = 0;
  ByMetric errors{};
  bool by_mpfr = false;
};

struct Findings {
  int64_t evaluations = 0;
  Tally all;
  Tally blind;            // of the candidates that were chosen without regard to their errors
  Tally input_rounding;   // the exact result of the rounded input, against that of the real one
  Tally total;            // the backend's result, against the same
  int64_t skipped = 0;    // results without an exact value, and subnormals if those do not count
  int64_t undecided = 0;  // of those: float64 was not enough, and MPFR could not help
  int64_t mpfr_checked = 0;
  int64_t mpfr_corrected = 0;  // whose rounded value it changed
  std::array<std::optional<Witness>, kMetrics.size()> worst;
  std::optional<Witness> non_finite;
  std::string profile_axis;  // an input's name; empty for the exact result
  Profile profile;
};

// One target on one backend.
struct Measurement {
  std::shared_ptr<const MeasuredModel> target;
  Method method;
  BackendSpec asked;  // as the user wrote it
  BackendSpec backend;
  std::string product;
  std::string version;

  // `ok` says only that it was measured to the end.
  Verdict verdict = Verdict::ok;
  std::string message;
  std::string hint;
  std::vector<std::string> notes;

  int64_t batch = 1;
  bool complete = false;  // every input was tried
  double seconds = 0;     // without starting the backend
  Findings findings;
  std::string saved;  // the folder of the worst case

  // The worst by the method's metric, among the results that are finite.
  const std::optional<Witness>& worst_finite() const {
    const Metric metric = method.main_metric();
    return findings.worst[metric == kMeanAbsolute ? kAbsolute : metric];
  }
  const std::optional<Witness>& worst() const {
    return findings.non_finite ? findings.non_finite : worst_finite();
  }
  // Infinite if a result is wrongly not finite, and NaN if there is no result.
  double most(Metric metric) const { return findings.non_finite ? HUGE_VAL : most_finite(metric); }
  double most_finite(Metric metric) const {
    return findings.worst[metric] ? findings.worst[metric]->errors[metric] : NAN;
  }
};

}  // namespace ulpine::precision
