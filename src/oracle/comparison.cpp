#include "oracle/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reference/engine/blocks.h"
#include "reference/engine/integers.h"

namespace ulpine {
namespace {

// Why an element is undecided.
enum Reason : uint8_t {
  kMayOverflow,
  kNanEnters,
  kNearSingularity,
  kIntegerOutOfRange,
  kLeftOpen,
  kChoiceMayChange,
  kRandomOperator,
  kWideBand,
  kUncertainPath,
};
constexpr std::array kReasons = {
    "a value may overflow its type",
    "NaN or infinity enters an operator that may treat it either way",
    "a divisor, or the argument of a function, is within rounding of a singularity",
    "an integer result is out of its type's range",
    "the specification leaves the result open",
    "rounding may change which element is chosen",
    "the operator is random",
    "rounding could hide an error as large as the output itself",
    "rounding may change a shape, a branch or a trip count",
};

// Enough elements for a steady median.
constexpr int64_t kSampleSize = 4096;
// An element this many roundings of the mean magnitude is no longer negligible.
constexpr double kNegligibleRoundings = 32;
// With 4 shadows, a sigma is this many times too small about once in 500,000 elements.
constexpr double kMostUnderestimate = 32;

Reason reason_for(uint8_t doubts) {
  if ((doubts & (kMayBeInfinite | kOverflow)) != 0) return kMayOverflow;
  if ((doubts & kRandom) != 0) return kRandomOperator;
  if ((doubts & kChoice) != 0) return kChoiceMayChange;
  if ((doubts & kUnspecified) != 0) return kLeftOpen;
  if ((doubts & kOutOfRange) != 0) return kIntegerOutOfRange;
  return (doubts & kPole) != 0 ? kNearSingularity : kNanEnters;
}

std::span<const Tensor> tensors_of(const Data& data) {
  return data.kind == Data::Kind::tensor ? std::span(&data.tensor, 1) : std::span(data.items);
}

std::string describe_part(const Band::Part& part) {
  return fmt::format("{}{}", name_of(part.dtype), describe(part.centre.shape()));
}

std::string describe_whole(const Band& band) {
  if (band.kind == Data::Kind::none) return "no value";
  if (band.kind == Data::Kind::tensor) return describe_part(band.parts.front());
  return fmt::format("a sequence of {}", band.parts.size());
}

// Empty if `got` has the band's structure, types and shapes.
std::string structural_problem(const Band& band, const Data& got) {
  const std::span<const Tensor> tensors = tensors_of(got);
  if (got.kind != band.kind || tensors.size() != band.parts.size()) {
    return fmt::format("got {}, but it should be {}", describe_whole(band_around(got)),
                       describe_whole(band));
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Band::Part& part = band.parts[i];
    if (tensors[i].dtype() == part.dtype && tensors[i].shape() == part.centre.shape()) continue;
    return fmt::format("got {}{}, but it should be {}", describe(tensors[i]),
                       band.kind == Data::Kind::sequence ? fmt::format(" as item {}", i) : "",
                       describe_part(part));
  }
  return {};
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// An odd step, so that a sample does not follow one column of the tensor.
int64_t sample_step(int64_t size) { return (size / kSampleSize) | 1; }

// The median magnitude, zeros aside. Where most elements are negligible, as after a sharp Softmax,
// a few roundings of the mean one stand in.
double typical_magnitude(const Band::Part& part) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < part.centre.size(); i += sample_step(part.centre.size())) {
    const double size = std::abs(part.centre.double_at(i));
    if (size > 0 && std::isfinite(size)) sizes.push_back(size);
  }
  if (sizes.empty() || !is_float(part.dtype)) return median(std::move(sizes));
  const double mean = std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(sizes.size());
  const double unit = std::min(float_format(part.dtype).unit_roundoff(), 0x1p-8);
  return std::max(median(std::move(sizes)), kNegligibleRoundings * unit * mean);
}

Shape index_of(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    index[axis] = flat % shape[axis];
  return index;
}

double error_of(const Band::Part& part, const Tensor& got, int64_t at, double value,
                double centre) {
  if (!is_float(part.dtype)) {
    const Wide apart =
        widen(got.integer_at(at), part.dtype) - widen(part.centre.integer_at(at), part.dtype);
    return std::abs(static_cast<double>(apart));
  }
  if (value == centre || (std::isnan(value) && std::isnan(centre))) return 0;
  return std::isnan(value - centre) ? HUGE_VAL : std::abs(value - centre);
}

class Tally {
 public:
  Tally(OutputJudgement& result, const Criteria& criteria)
      : result_(result),
        criteria_(criteria),
        sigmas_to_borrow_(static_cast<int64_t>(
            std::ceil(criteria.unlucky_share * static_cast<double>(result.elements)))) {}

  void add(const Band::Part& part, const Tensor& got, std::optional<int64_t> item) {
    const double typical = typical_magnitude(part);
    const int64_t step = sample_step(got.size());
    for (int64_t first = 0; first < got.size(); first += Block::kCapacity) {
      const auto count = static_cast<int>(std::min<int64_t>(Block::kCapacity, got.size() - first));
      const Block values = read_block(got, first, count);
      const Block centres = read_block(part.centre, first, count);
      const Block sigmas = part.sigma ? read_block(part.sigma, first, count) : Block(0);
      for (int i = 0; i < count; ++i) {
        const int64_t at = first + i;
        const uint8_t doubts = part.doubts ? part.doubts.data<uint8_t>()[at] : 0;
        if (doubts != 0 || !std::isfinite(sigmas[i])) {
          count_undecided(doubts != 0 ? doubts : uint8_t{kPole}, values[i], centres[i]);
          continue;
        }
        const double error = error_of(part, got, at, values[i], centres[i]);
        const double sigma = sigma_for(error, sigmas, i);
        const double z = error == 0 ? 0 : error / sigma;
        const double band = criteria_.limit * sigma;
        if (z > criteria_.limit) {
          ++result_.wrong;
        } else if (!std::isfinite(centres[i])) {
          ++(std::isnan(centres[i]) ? result_.nan : result_.infinite);
        } else if (!criteria_.wide_bands_decide && band > std::max(typical, std::abs(centres[i]))) {
          ++reasons_[kWideBand];
        } else if (at % step == 0) {
          bands_.push_back(band);
        }
        result_.max_abs_error = std::max(result_.max_abs_error, error);
        // Among exact elements all are infinitely far, and the largest error says most.
        if (z > result_.max_sigma || (std::isinf(z) && error > worst_error_)) {
          result_.max_sigma = z;
          worst_error_ = error;
          result_.worst = worst_element(part, got, at, item, band);
        }
      }
    }
    typical_ = std::max(typical_, typical);
  }

  void doubt_all() {
    reasons_.fill(0);
    reasons_[kUncertainPath] = result_.elements;
    result_ = {.name = result_.name,
               .verdict = Verdict::inconclusive,
               .type = result_.type,
               .elements = result_.elements};
    bands_.clear();
  }

  void finish() {
    for (size_t reason = 0; reason < reasons_.size(); ++reason) {
      if (reasons_[reason] == 0) continue;
      result_.undecided += reasons_[reason];
      result_.undecided_reasons.push_back({kReasons[reason], reasons_[reason]});
    }
    std::ranges::stable_sort(result_.undecided_reasons, std::greater<>(),
                             &UndecidedCount::elements);
    result_.detectable = median(std::move(bands_));
    result_.detectable_relative = typical_ > 0 ? result_.detectable / typical_ : 0;
    const double allowed = criteria_.max_undecided * static_cast<double>(result_.elements);
    if (static_cast<double>(result_.undecided) > allowed) result_.verdict = Verdict::inconclusive;
    if (result_.overflowed != 0) result_.verdict = Verdict::overflow;
    if (result_.wrong != 0 || !result_.problem.empty()) result_.verdict = Verdict::wrong;
  }

 private:
  void count_undecided(uint8_t doubts, double value, double centre) {
    const Reason reason = reason_for(doubts);
    ++reasons_[reason];
    if (reason == kMayOverflow && std::isfinite(centre) && !std::isfinite(value))
      ++result_.overflowed;
  }

  double sigma_for(double error, const Block& sigmas, int i) {
    const double own = sigmas[i];
    if (error <= criteria_.limit * own || sigmas_to_borrow_ == 0 || sigmas.uniform()) return own;
    const double neighbours = median({sigmas.data(), sigmas.data() + sigmas.size()});
    const double borrowed = std::min(neighbours, kMostUnderestimate * own);
    // A borrowed sigma is no estimate from few shadows, so it needs less margin.
    if (!(error <= 0.5 * criteria_.limit * borrowed)) return own;
    --sigmas_to_borrow_;
    return borrowed;
  }

  static WorstElement worst_element(const Band::Part& part, const Tensor& got, int64_t at,
                                    std::optional<int64_t> item, double band) {
    WorstElement worst{index_of(at, got.shape()), got.double_at(at), part.centre.double_at(at),
                       band};
    if (item) worst.index.insert(worst.index.begin(), *item);
    if (is_float(part.dtype)) return worst;
    worst.got_text = fmt::to_string(widen(got.integer_at(at), part.dtype));
    worst.expected_text = fmt::to_string(widen(part.centre.integer_at(at), part.dtype));
    return worst;
  }

  OutputJudgement& result_;
  const Criteria& criteria_;
  int64_t sigmas_to_borrow_;
  std::array<int64_t, kReasons.size()> reasons_{};
  std::vector<double> bands_;
  double typical_ = 0;
  double worst_error_ = 0;
};

}  // namespace

OutputJudgement compare_with_band(const std::string& name, const Band& band, const Data& got,
                                  const Criteria& criteria) {
  OutputJudgement result{
      .name = name, .type = describe_whole(band), .problem = structural_problem(band, got)};
  for (const Band::Part& part : band.parts) result.elements += part.centre.size();
  Tally tally(result, criteria);
  if (!result.problem.empty()) result.wrong = result.elements;
  for (size_t i = 0; result.problem.empty() && i < band.parts.size(); ++i) {
    const bool in_sequence = band.kind == Data::Kind::sequence;
    tally.add(band.parts[i], tensors_of(got)[i],
              in_sequence ? std::optional<int64_t>(i) : std::nullopt);
  }
  // Agreement shows that the backend took the reference's path. Disagreement shows nothing,
  // unless it is about the dtype, which no path changes.
  const bool retyped =
      got.tensor && band.kind == Data::Kind::tensor && got.tensor.dtype() != band.parts[0].dtype;
  if (band.path_uncertain && !retyped && (result.wrong != 0 || !result.problem.empty()))
    tally.doubt_all();
  tally.finish();
  return result;
}

Verdict gravest(const std::vector<OutputJudgement>& outputs) {
  Verdict verdict = Verdict::ok;
  for (const OutputJudgement& output : outputs) verdict = std::max(verdict, output.verdict);
  return verdict;
}

}  // namespace ulpine
