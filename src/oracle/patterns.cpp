#include "oracle/patterns.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "reference/engine/blocks.h"
#include "tensor/float_format.h"

namespace ulpine {
namespace {

// Slices are many, so each is held to a wider limit than the whole tensor is.
struct Limit {
  double whole;
  double slice;
  double of(size_t group) const { return group == 0 ? whole : slice; }
};

// In sigmas of the statistic, for errors that elements share.
constexpr Limit kSharedSigmas{4, 6};
// In roundings. A folded constant and a row's sum may each be rounded once for all elements.
constexpr Limit kSharedRoundings{2, 3};
// In sigmas of the statistic, for errors that are each element's own.
constexpr double kOwnSigmas = 6;
// For the root mean square of errors, each in its own sigma. Honest kernels stay under 1.
constexpr Limit kRmsSigmas{5, 6};
// Attention masks a score by adding -10,000 or less. A few such would outweigh all real scores, for
// which the test of each element is too blunt in 16 bits.
constexpr double kHighestMask = -9000;

class Errors {
 public:
  Errors(const Band::Part& part, const Tensor& got) : part_(part), got_(got) {}

  struct Blocks {
    Block error, exact, sigma, tested;  // all 0 where not tested
  };

  Blocks read(int64_t first, int count) const {
    const Block exact = read_block(part_.centre, first, count);
    const Block error = read_block(got_, first, count) - exact;
    const Block tested = is_tested_together(part_, first, count) & is_finite(error);
    return {select(tested, error, 0), select(tested, exact, 0),
            select(tested, read_block(part_.sigma, first, count), 0), tested};
  }

  // Elements that round to one value probably came from one value, and so share their whole error.
  // In 16 bits many do so by chance, so there they must agree as far as float32 tells.
  // Gives the sum of sigma times weight for each such group in the slice.
  std::unordered_map<double, double> groups_in(const Pattern& slice) const {
    const Shape& shape = got_.shape();
    const int64_t stride =
        slice.axis < 0 ? 1 : element_count(std::span(shape).subspan(slice.axis + 1));
    const DType fine = size_of(part_.dtype) == 2 ? DType::f32 : part_.dtype;
    std::unordered_map<double, double> groups;
    for (int64_t first = 0; first < got_.size(); first += Block::kCapacity) {
      const int count = block_size(first, got_.size());
      const Blocks x = read(first, count);
      for (int i = 0; i < count; ++i) {
        if (slice.axis >= 0 && (first + i) / stride % shape[slice.axis] != slice.index) continue;
        if (x.tested[i] == 0) continue;
        const double size = std::abs(x.exact[i]);
        groups[round_to(size, fine)] += x.sigma[i] * (slice.kind == Pattern::Kind::gain ? size : 1);
      }
    }
    return groups;
  }

 private:
  const Band::Part& part_;
  const Tensor& got_;
};

// The gain is the errors' share of the exact values, and the mean their share of a tensor of ones.
struct Projection {
  const SliceSums& found;   // of error times weight
  const SliceSums& norm;    // of the squared weight
  const SliceSums& shared;  // of sigma times |weight|: the sigma of `found`, if all errors were one
  const SliceSums& own;     // of their squares: its variance, if all were independent
  const SliceSums& shadows;
};

constexpr size_t kSumsOfAProjection = 4;

// Those of the gain's Projection, those of the mean's, and the squared errors in sigmas.
std::vector<SliceSums> sum_errors(const Errors& errors, const Shape& shape) {
  const auto terms = [&](int64_t first, int count, std::span<Block> to) {
    const Errors::Blocks x = errors.read(first, count);
    for (const Block* weight : {&x.exact, &x.tested}) {
      to[0] = x.error * *weight;
      to[1] = *weight * *weight;
      to[2] = x.sigma * abs(*weight);
      to[3] = to[2] * to[2];
      to = to.subspan(kSumsOfAProjection);
    }
    const Block sigmas = select(x.tested, x.error / x.sigma, 0);
    to[0] = sigmas * sigmas;
  };
  return sum_slices(shape, 2 * kSumsOfAProjection + 1, terms);
}

Projection projection_of(std::span<const SliceSums> sums, const SliceSums& shadows) {
  return {sums[0], sums[1], sums[2], sums[3], shadows};
}

// What the shadows show beyond independent errors, which have their own allowance.
double shared_variance(const Projection& sums, size_t group, size_t i) {
  return std::max(sums.shadows[group][i] - sums.own[group][i], 0.0);
}

// How much of their errors the elements of a slice share in the shadows, from 0 to 1, over all the
// slices of one axis. One slice's own figure is too noisy to rest on.
double pooled_sharing(const Projection& sums, size_t group) {
  double squares = 0;
  double slices = 0;
  for (size_t i = 0; i < sums.shared[group].size(); ++i) {
    if (sums.shared[group][i] == 0) continue;
    squares += shared_variance(sums, group, i) / (sums.shared[group][i] * sums.shared[group][i]);
    ++slices;
  }
  return slices > 0 ? std::sqrt(squares / slices) : 1;
}

class Search {
 public:
  Search(const Band::Part& part, const Tensor& got)
      : part_(part),
        errors_(part, got),
        sums_(sum_errors(errors_, got.shape())),
        gain_(projection_of(sums_, part.shadow_gains)),
        mean_(projection_of(std::span(sums_).subspan(kSumsOfAProjection), part.shadow_means)),
        squared_sigmas_(sums_.back()) {}

  std::optional<Pattern> run() const {
    for (size_t group = 0; group < gain_.found.size(); ++group) {
      if (auto found = worst_projection(Pattern::Kind::gain, gain_, group)) return found;
      if (auto found = worst_projection(Pattern::Kind::mean, mean_, group)) return found;
      if (auto found = worst_rms(group)) return found;
    }
    return {};
  }

 private:
  bool is_large(size_t group, size_t i) const { return mean_.norm[group][i] >= kSmallestSlice; }

  // In the units of Projection::found. `own` is the variance of the independent errors.
  double allowance(const Projection& sums, size_t group, size_t i, double sharing,
                   double own) const {
    double sigma = sharing * sums.shared[group][i];
    if (!sums.shadows.empty()) sigma = std::max(sigma, std::sqrt(shared_variance(sums, group, i)));
    const double rounding = part_.unit * std::sqrt(gain_.norm[group][i] * sums.norm[group][i]);
    const double shared =
        std::max(kSharedSigmas.of(group) * sigma, kSharedRoundings.of(group) * rounding);
    const double independent = kOwnSigmas * std::sqrt(own);
    // Only shadows tell the two apart, and then they are independent of each other.
    return sums.shadows.empty() ? shared + independent : std::hypot(shared, independent);
  }

  std::optional<Pattern> worst_projection(Pattern::Kind kind, const Projection& sums,
                                          size_t group) const {
    const double sharing = sums.shadows.empty() ? 1 : pooled_sharing(sums, group);
    std::optional<size_t> worst;
    double furthest = 1;
    for (size_t i = 0; i < sums.found[group].size(); ++i) {
      const double allowed = allowance(sums, group, i, sharing, sums.own[group][i]);
      const double ratio = std::abs(sums.found[group][i]) / allowed;
      if (!is_large(group, i) || !(allowed > 0) || !(ratio > furthest)) continue;
      furthest = ratio;
      worst = i;
    }
    if (!worst) return {};
    Pattern pattern{.kind = kind,
                    .axis = static_cast<int64_t>(group) - 1,
                    .index = static_cast<int64_t>(*worst)};
    double variance = 0;
    for (const auto& [value, sigma] : errors_.groups_in(pattern)) variance += sigma * sigma;
    const double norm = sums.norm[group][*worst];
    pattern.found = sums.found[group][*worst] / norm;
    pattern.allowed = allowance(sums, group, *worst, sharing, variance) / norm;
    if (!(std::abs(pattern.found) > pattern.allowed)) return {};
    return pattern;
  }

  std::optional<Pattern> worst_rms(size_t group) const {
    const double limit = kRmsSigmas.of(group);
    Pattern pattern{
        .kind = Pattern::Kind::rms, .axis = static_cast<int64_t>(group) - 1, .allowed = limit};
    for (size_t i = 0; i < squared_sigmas_[group].size(); ++i) {
      const double rms = std::sqrt(squared_sigmas_[group][i] / mean_.norm[group][i]);
      if (!is_large(group, i) || !(rms > pattern.found)) continue;
      pattern.found = rms;
      pattern.index = static_cast<int64_t>(i);
    }
    if (pattern.found <= limit || std::ssize(errors_.groups_in(pattern)) < kSmallestSlice)
      return {};
    return pattern;
  }

  const Band::Part& part_;
  Errors errors_;
  std::vector<SliceSums> sums_;
  Projection gain_;
  Projection mean_;
  const SliceSums& squared_sigmas_;
};

}  // namespace

Block is_tested_together(const Band::Part& part, int64_t first, int count) {
  const Block sigma = read_block(part.sigma, first, count);
  const Block centre = read_block(part.centre, first, count);
  Block tested = (sigma > 0) & is_finite(sigma) & is_finite(centre);
  if (size_of(part.dtype) == 2) tested = tested & (centre > kHighestMask);
  return part.doubts ? tested & (read_block(part.doubts, first, count) == 0) : tested;
}

std::optional<Pattern> find_pattern(const Band::Part& part, const Tensor& got) {
  if (part.unit == 0 || !part.sigma || got.size() < kSmallestSlice) return {};
  return Search(part, got).run();
}

}  // namespace ulpine
