#include "oracle/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "oracle/error_sums.h"
#include "oracle/patterns.h"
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
    kAllRounding,
    "rounding may change a shape, a branch or a trip count",
};

// Enough elements for a steady median.
constexpr int64_t kSampleSize = 4096;
constexpr int64_t kSmallestSample = 64;
// An element this many roundings of the mean magnitude is no longer negligible.
constexpr double kNegligibleRoundings = 32;
// With 4 shadows, a sigma is this many times too small about once in 500,000 elements.
constexpr double kMostUnderestimate = 32;

// In typical magnitudes.
constexpr double kFurthestBound = 1e6;

// An approximate function may pass the end of its range by this much, but a step by no more than
// that share of its height.
constexpr double kRangeSlack = 0.01;
constexpr double kMostSlackOfRange = 0.25;
// A band that is this small a part of a function's whole range hides nothing that matters, as in
// the tail of a Sigmoid: a few dozen roundings of float32.
constexpr double kNegligibleShareOfRange = 0x1p-18;

Reason reason_for(uint8_t doubts) {
  if ((doubts & (kMayBeInfinite | kOverflow)) != 0) return kMayOverflow;
  if ((doubts & kRandom) != 0) return kRandomOperator;
  if ((doubts & kChoice) != 0) return kChoiceMayChange;
  if ((doubts & kUnspecified) != 0) return kLeftOpen;
  if ((doubts & kOutOfRange) != 0) return kIntegerOutOfRange;
  return (doubts & kPole) != 0 ? kNearSingularity : kNanEnters;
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
  const std::span<const Tensor> tensors = tensors_in(got);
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

struct Magnitudes {
  std::vector<double> sizes;  // of a sample of the elements that are finite and not zero
  int64_t step;               // that would draw such a sample from among them
};

Magnitudes sample_magnitudes(const Tensor& tensor) {
  Magnitudes sample{.step = sample_step(tensor.size())};
  const auto take = [&](double size) {
    if (size > 0 && std::isfinite(size)) sample.sizes.push_back(size);
  };
  for (int64_t i = 0; i < tensor.size(); i += sample.step) take(std::abs(tensor.double_at(i)));
  if (sample.step == 1 || std::ssize(sample.sizes) >= kSmallestSample) return sample;
  // Nearly all are zero, as in the gradient of an embedding.
  sample.sizes.clear();
  for (int64_t first = 0; first < tensor.size(); first += Block::kCapacity) {
    const int count = block_size(first, tensor.size());
    const Block sizes = abs(read_block(tensor, first, count));
    for (int i = any(sizes) ? 0 : count; i < count; ++i) take(sizes[i]);
  }
  sample.step = sample_step(std::ssize(sample.sizes));
  return sample;
}

struct Typical {
  double size = 0;
  bool is_of_few = false;  // most elements are negligible
};

// The median magnitude, zeros aside. Where most elements are negligible, as after a sharp Softmax,
// a few roundings of the mean one stand in.
Typical typical_magnitude(const Band::Part& part, std::vector<double> sizes) {
  if (sizes.empty() || !is_float(part.dtype)) return {median(std::move(sizes))};
  const double mean = std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(sizes.size());
  const double unit = std::min(float_format(part.dtype).unit_roundoff(), 0x1p-8);
  const double middle = median(std::move(sizes));
  const double negligible = kNegligibleRoundings * unit * mean;
  return {std::max(middle, negligible), middle < negligible};
}

// Sums in which each element counts by its magnitude.
struct Weighed {
  double weights = 0, sizes = 0, bands = 0;

  void add(const Block& centres, const Block& band) {
    const Block weight = select(band > 0, abs(centres), 0);
    weights += total(weight);
    sizes += total(weight * weight);
    bands += total(weight * band);
  }
  void add(double centre, double band) {
    weights += std::abs(centre);
    sizes += centre * centre;
    bands += std::abs(centre) * band;
  }
};

bool is_on_pole(const Band::Part& part, int64_t at) {
  return part.least && part.least.data<double>()[at] == kOnPole;
}

bool is_saturated(DType dtype, const Tensor& got, int64_t at) {
  const Wide value = widen(got.integer_at(at), dtype);
  return value == lowest_integer(dtype) || value == Wide{highest_integer(dtype)};
}

// What doubts leave known, where the last operator itself has left its type's range.
bool is_no_overflow_of(const Band::Part& part, const Tensor& got, int64_t at) {
  const uint8_t doubts = part.doubts.data<uint8_t>()[at];
  const double sigma = part.sigma ? part.sigma.double_at(at) : 0;
  if (doubts == kOutOfRange && part.wraps_here && sigma == 0)
    return got.integer_at(at) != part.centre.integer_at(at) && !is_saturated(part.dtype, got, at);
  const double centre = part.centre.double_at(at);
  return doubts == kMayBeInfinite && part.has_infinities && std::abs(centre) > kReach * sigma &&
         std::copysign(1, centre) * got.double_at(at) <= 0;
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
  Tally(OutputJudgement& result, const Criteria& criteria, bool has_copies)
      : result_(result),
        criteria_(criteria),
        has_copies_(has_copies),
        sigmas_to_borrow_(static_cast<int64_t>(
            std::ceil(criteria.unlucky_share * static_cast<double>(result.elements)))) {}

  void add(const Band::Part& part, const Tensor& got, std::optional<int64_t> item) {
    auto [sizes, step] = sample_magnitudes(part.centre);
    const auto [typical, is_of_few] = typical_magnitude(part, std::move(sizes));
    const Place place{part, got, item, typical, is_of_few, step};
    for (int64_t first = 0; first < got.size(); first += Block::kCapacity) {
      const int count = block_size(first, got.size());
      const Block values = read_block(got, first, count);
      const Block centres = read_block(part.centre, first, count);
      const Block sigmas = part.sigma ? read_block(part.sigma, first, count) : Block(0);
      if (add_unremarkable(place, values, centres, sigmas)) continue;
      for (int i = 0; i < count; ++i) {
        const int64_t at = first + i;
        const Element element{at, values[i], centres[i],
                              error_of(part, got, at, values[i], centres[i])};
        if (const double error = element.value - element.centre; std::isfinite(error))
          sums_.add(error, element.centre);
        const uint8_t doubts = part.doubts ? part.doubts.data<uint8_t>()[at] : 0;
        if ((doubts != 0 || part.least || part.candidates) && is_ruled_out(part, got, at)) {
          add_decided(place, {at, element.value, element.centre, std::max(element.error, DBL_MIN)},
                      0);
        } else if (part.candidates && (doubts & ~kChoice) == 0) {
          continue;  // it is one of the tied elements, or the only one
        } else if (is_on_pole(part, at) && std::isinf(element.value)) {
          const bool is_flipped = element.error != 0 && !criteria_.zero_keeps_sign;
          result_.flipped += is_flipped ? 1 : 0;
          add_decided(place, {at, element.value, element.centre, is_flipped ? 0 : element.error},
                      0);
        } else if (doubts == kNanOperand && criteria_.nan_must_stay && std::isnan(element.centre)) {
          add_decided(place, element, 0);
        } else if (doubts != 0 || !std::isfinite(sigmas[i])) {
          add_undecided(place, element, doubts != 0 ? doubts : uint8_t{kPole}, sigmas[i]);
        } else {
          add_decided(place, element, sigma_for(element.error, sigmas, i));
        }
      }
    }
    typical_ = std::max(typical_, place.typical);
    if (result_.wrong != 0 || result_.pattern || result_.max_sigma == 0) return;
    result_.pattern = find_pattern(part, got);
    if (result_.pattern) result_.pattern->item = item.value_or(-1);
  }

  void doubt_all() {
    reasons_.fill(0);
    reasons_[kUncertainPath] = result_.elements;
    result_ = {.name = result_.name,
               .verdict = Verdict::inconclusive,
               .type = result_.type,
               .elements = result_.elements};
    bands_.clear();
    copies_ = 0;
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
    if (weighed_.sizes > 0) {
      result_.detectable = weighed_.bands / weighed_.weights;
      result_.detectable_relative = weighed_.bands / weighed_.sizes;
    }
    const auto computed = static_cast<double>(result_.elements - copies_);
    // However few, undecided elements must not hide an error that rivals the whole output.
    const bool hide_much =
        criteria_.max_undecided < 1 && undecided_noise_ > criteria_.max_undecided * sums_.signal;
    if (hide_much || static_cast<double>(result_.undecided) > criteria_.max_undecided * computed) {
      result_.verdict = Verdict::inconclusive;
      result_.max_abs_error = std::max(result_.max_abs_error, largest_undecided_error_);
    }
    if (result_.overflowed != 0) result_.verdict = Verdict::overflow;
    if (result_.wrong != 0 || result_.pattern || !result_.problem.empty()) {
      result_.verdict = Verdict::wrong;
    }
  }

  Accuracy accuracy() const {
    return {sums_.rms(), sums_.sqnr_db(), sums_.cosine(), sums_.gain_error(), sums_.elements};
  }

 private:
  struct Place {
    const Band::Part& part;
    const Tensor& got;
    std::optional<int64_t> item;
    double typical;
    bool weighs;  // by magnitude, as a median would be of negligible elements
    int64_t sample_step;
  };

  struct Element {
    int64_t at;
    double value;
    double centre;
    double error;
  };

  // Takes a whole block at once if its elements are all decided and right, and none is the worst
  // so far. Says whether it did.
  bool add_unremarkable(const Place& place, const Block& values, const Block& centres,
                        const Block& sigmas) {
    const Band::Part& part = place.part;
    if (!is_float(part.dtype) || sigmas.uniform() || part.doubts || part.least || part.candidates)
      return false;
    const Block errors = values - centres;
    const Block sizes = abs(errors);
    const Block bands = criteria_.limit * sigmas;
    const double bound = std::min(result_.max_sigma, criteria_.limit);
    const double largest_error = largest(sizes);
    if (!std::isfinite(largest_error) || !(largest(sizes - bound * sigmas) <= 0) ||
        !(largest(bands - max(abs(centres), place.typical)) <= 0)) {
      return false;
    }
    sums_ +=
        {values.size(), total(centres * centres), total(errors * errors), total(errors * centres)};
    result_.max_abs_error = std::max(result_.max_abs_error, largest_error);
    if (place.weighs) weighed_.add(centres, bands);
    const auto noisy = static_cast<int64_t>(total(sigmas > 0));
    copies_ += has_copies_ ? values.size() - noisy : 0;
    if ((place.sample_step - sampled_ % place.sample_step) % place.sample_step >= noisy) {
      sampled_ += noisy;
      return true;
    }
    for (int i = 0; i < values.size(); ++i) {
      if (sigmas[i] != 0 && sampled_++ % place.sample_step == 0) bands_.push_back(bands[i]);
    }
    return true;
  }

  void add_decided(const Place& place, const Element& element, double sigma) {
    const Band::Part& part = place.part;
    const double z = element.error == 0 ? 0 : element.error / sigma;
    const double range = range_of(part, element.at);
    const bool at_step = !is_float(part.dtype) && range > 0;
    const double band =
        at_step ? std::min(criteria_.limit * sigma, range) : criteria_.limit * sigma;
    if (place.weighs && band > 0 && std::isfinite(element.centre))
      weighed_.add(element.centre, band);
    if (z > criteria_.limit) {
      ++result_.wrong;
      result_.max_wrong_error = std::max(result_.max_wrong_error, element.error);
    } else if (!std::isfinite(element.centre)) {
      ++(std::isnan(element.centre) ? result_.nan : result_.infinite);
    } else if (!criteria_.wide_bands_decide && band > place.typical &&
               band > std::abs(element.centre) &&
               !(std::isfinite(range) && band <= kNegligibleShareOfRange * range)) {
      ++reasons_[kWideBand];
      if (is_float(part.dtype)) undecided_noise_ += element.error * element.error;
      largest_undecided_error_ = std::max(largest_undecided_error_, element.error);
    } else if (sigma == 0 && is_float(part.dtype)) {
      // A mask's zeros or a cache's old rows say nothing of how well the rest was computed.
      copies_ += has_copies_ ? 1 : 0;
    } else if (sampled_++ % place.sample_step == 0) {
      bands_.push_back(band);
    }
    result_.max_abs_error = std::max(result_.max_abs_error, element.error);
    // Among exact elements all are infinitely far, and the largest error says most.
    if (z > result_.max_sigma || (std::isinf(z) && element.error > worst_error_)) {
      result_.max_sigma = z;
      worst_error_ = element.error;
      result_.worst = worst_element(part, place.got, element.at, place.item, band);
    }
  }

  void add_undecided(const Place& place, const Element& element, uint8_t doubts, double sigma) {
    const Band::Part& part = place.part;
    constexpr uint8_t kOverflows = kMayBeInfinite | kOverflow;
    const Reason reason = reason_for(doubts);
    ++reasons_[reason];
    if (std::isfinite(element.error)) {
      largest_undecided_error_ = std::max(largest_undecided_error_, element.error);
      if (is_float(part.dtype) && (doubts & ~kOverflows) != 0 && (doubts & kUnspecified) == 0)
        undecided_noise_ += element.error * element.error;
    }
    if (std::isfinite(element.centre) && !std::isfinite(element.value)) {
      // Another choice may rightly be infinite, as in a mask.
      const bool is_singular =
          may_be_singular(doubts) && (doubts == kPole || std::isnan(element.value));
      result_.overflowed += reason == kMayOverflow || is_singular ? 1 : 0;
      result_.singular += is_singular ? 1 : 0;
      if (may_be_singular(doubts)) undecided_noise_ = HUGE_VAL;
    } else if (is_on_pole(part, element.at)) {
      undecided_noise_ = HUGE_VAL;  // NaN, as from a divisor that was folded into weights
    } else if ((doubts & ~kOverflows) == 0 && std::isfinite(element.centre) &&
               element.error > criteria_.limit * sigma) {
      ++result_.overflowed;
      ++result_.spoiled;
    } else if (doubts == kNanOperand && std::isnan(element.centre) && !std::isnan(element.value)) {
      ++result_.lost_nan;
      // It may have become a bound, or the lowest number, with which a maximum begins.
      const bool is_lowest = element.value <= -float_format(part.dtype).largest;
      if (!is_lowest && std::abs(element.value) > kFurthestBound * std::max(place.typical, 1.0)) {
        undecided_noise_ += element.value * element.value;
        largest_undecided_error_ = std::max(largest_undecided_error_, std::abs(element.value));
      }
    } else if (doubts == kOutOfRange && element.error != 0 && !is_float(part.dtype) &&
               is_saturated(part.dtype, place.got, element.at)) {
      ++result_.saturated;
    }
  }

  static double range_of(const Band::Part& part, int64_t at) {
    return part.least ? part.most.data<double>()[at] - part.least.data<double>()[at] : 0;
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
  bool has_copies_;
  int64_t sigmas_to_borrow_;
  int64_t copies_ = 0;
  int64_t sampled_ = 0;
  ErrorSums sums_;
  Weighed weighed_;
  double largest_undecided_error_ = 0;
  double undecided_noise_ = 0;  // the sum of their squared errors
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
  Tally tally(result, criteria, band.has_copies);
  if (!result.problem.empty()) result.wrong = result.elements;
  for (size_t i = 0; result.problem.empty() && i < band.parts.size(); ++i) {
    const bool in_sequence = band.kind == Data::Kind::sequence;
    tally.add(band.parts[i], tensors_in(got)[i],
              in_sequence ? std::optional<int64_t>(i) : std::nullopt);
  }
  // Agreement shows that the backend took the reference's path. Disagreement shows nothing,
  // unless it is about the dtype, which no path changes.
  const bool retyped =
      got.tensor && band.kind == Data::Kind::tensor && got.tensor.dtype() != band.parts[0].dtype;
  const bool disagrees =
      result.wrong != 0 || result.pattern || result.spoiled != 0 || !result.problem.empty();
  const bool comparable = result.problem.empty();
  if (band.path_uncertain && !retyped && disagrees) tally.doubt_all();
  tally.finish();
  if (comparable) result.accuracy = tally.accuracy();
  if (result.undecided != 0) result.doubt_node = band.doubt_node;
  return result;
}

bool is_ruled_out(const Band::Part& part, const Tensor& got, int64_t at) {
  if (part.candidates) {
    const uint8_t doubts = part.doubts ? part.doubts.data<uint8_t>()[at] : 0;
    // With NaN among the rivals, backends give any index, even -1.
    return (doubts & ~kChoice) == 0 && !(*part.candidates)(at, got.integer_at(at));
  }
  if (part.doubts && is_no_overflow_of(part, got, at)) return true;
  if (!part.least) return false;
  const double least = part.least.data<double>()[at];
  const double most = part.most.data<double>()[at];
  const double value = got.double_at(at);
  if (!(least < most) || !std::isfinite(value)) return false;
  if (is_on_pole(part, at)) return true;
  const auto slack = [&](double end) {
    if (!is_float(part.dtype)) return 0.0;
    return std::min(kRangeSlack * (1 + std::abs(end)), kMostSlackOfRange * (most - least));
  };
  return value < least - slack(least) || value > most + slack(most);
}

bool is_undecided_by_values(const OutputJudgement& output) {
  return std::ranges::any_of(output.undecided_reasons, [](const UndecidedCount& count) {
    return count.reason != kReasons[kRandomOperator] &&
           std::ranges::count(kReasons, count.reason) > 0;
  });
}

Verdict gravest(const std::vector<OutputJudgement>& outputs) {
  Verdict verdict = Verdict::ok;
  int64_t elements = 0;
  int64_t undecided = 0;
  for (const OutputJudgement& output : outputs) {
    verdict = std::max(verdict, output.verdict);
    elements += output.elements;
    undecided += output.undecided;
  }
  return elements > 0 && undecided == elements ? std::max(verdict, Verdict::inconclusive) : verdict;
}

}  // namespace ulpine
