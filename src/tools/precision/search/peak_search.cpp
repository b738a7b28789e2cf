// The search for a function of one number, on a budget that covers little of the type. After a
// brief survey it draws near the worst inputs so far, since rounding noise peaks in narrow ranges.
#include <algorithm>
#include <functional>

#include "tools/precision/search/strategy.h"

namespace ulpine::precision {
namespace {

constexpr size_t kMostPeaks = 48;
// Places that differ only in these bits are one peak, or its neighbours would crowd out the rest.
constexpr int kPeakBits = 12;
constexpr int kBinadeBits = 23;
// What a metric still gets when its peaks are level, and so not likely to rise.
constexpr double kLeastWeight = 0.01;
constexpr double kMostWeight = 0.1;

struct Peak {
  double error;
  int64_t place;
};

class PeakSearch final : public Strategy {
 public:
  PeakSearch(const Domain& domain, const Method& method)
      : domain_(domain), budget_(method.evaluations), random_(method.seed) {
    for (const Metric metric : sought_metrics(method)) sought_[metric] = true;
  }

  void propose(Batch& batch, int64_t room) override {
    places_.clear();
    batch.blind = spent_ == 0 || spent_ + room <= budget_ / 16;
    if (!batch.blind) {
      add_edges(room);
      const int64_t left = room - std::ssize(places_);
      add_ordinary(spent_ < budget_ / 5 ? left : left / 16);
      add_near_peaks(room - std::ssize(places_));
    }
    add_evenly(room - std::ssize(places_));
    std::ranges::transform(places_, batch.own.begin(),
                           [grid = domain_.grid](int64_t at) { return grid.value(at); });
    batch.count = room;
    spent_ += room;
  }

  void learn(const Batch&, const Scores& scores) override {
    for (const Metric metric : kMetrics) {
      if (!sought_[metric]) continue;
      for (size_t i = 0; i < places_.size(); ++i) {
        // An infinite error is reported already, and would draw all the budget to its range.
        if (std::isfinite(scores[metric][i])) note(peaks_[metric], {scores[metric][i], places_[i]});
      }
    }
  }

 private:
  static void note(std::vector<Peak>& peaks, Peak peak) {
    if (peak.error <= (peaks.size() == kMostPeaks ? peaks.back().error : 0)) return;
    const auto same = std::ranges::find(peaks, peak.place >> kPeakBits,
                                        [](const Peak& each) { return each.place >> kPeakBits; });
    if (same != peaks.end() && same->error >= peak.error) return;
    if (same != peaks.end()) peaks.erase(same);
    peaks.insert(std::ranges::upper_bound(peaks, peak.error, std::greater(), &Peak::error), peak);
    if (peaks.size() > kMostPeaks) peaks.pop_back();
  }

  // One that lies outside the domain is left out.
  void add(int64_t place) {
    if (place >= domain_.first && place <= domain_.last) places_.push_back(place);
  }

  void add_evenly(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const double share = (static_cast<double>(i) + random_.uniform()) / count;
      const auto offset = static_cast<int64_t>(share * static_cast<double>(domain_.size()));
      add(std::min(domain_.first + offset, domain_.last));
    }
  }

  void add_edges(int64_t room) {
    const std::vector<double> edges = domain_.grid.edges();
    for (; next_edge_ < 2 * edges.size() && std::ssize(places_) < room / 2; ++next_edge_) {
      const double edge = next_edge_ % 2 == 0 ? edges[next_edge_ / 2] : -edges[next_edge_ / 2];
      add(std::clamp(domain_.grid.place(edge), domain_.first, domain_.last));
    }
  }

  // Functions bend there, yet it is a small part of the type.
  void add_ordinary(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const double order = i % 4 == 0 ? -10 + 17 * random_.uniform() : -2 + 7 * random_.uniform();
      const double value = random_.bits() % 2 == 0 ? std::exp2(order) : -std::exp2(order);
      add(domain_.grid.place(domain_.grid.round(domain_.folded(value))));
    }
  }

  void add_near_peaks(int64_t count) {
    ByMetric weights{};
    double total = 0;
    for (const Metric metric : kMetrics) {
      const std::vector<Peak>& peaks = peaks_[metric];
      if (peaks.empty()) continue;
      const double spread = 1 - peaks.back().error / peaks.front().error;
      // The relative error peaks where the ulp error does, so the two share their draws.
      weights[metric] =
          std::clamp(spread, kLeastWeight, kMostWeight) * (metric == kAbsolute ? 2 : 1);
      total += weights[metric];
    }
    for (const Metric metric : kMetrics) {
      const std::vector<Peak>& peaks = peaks_[metric];
      if (peaks.empty()) continue;
      const auto share = static_cast<int64_t>(count * weights[metric] / total);
      for (int64_t i = 0; i < share; ++i) {
        const double rank = random_.uniform() * random_.uniform();
        add(peaks[static_cast<size_t>(rank * peaks.size())].place + stride());
      }
    }
  }

  // Mostly within a binade or two, where the noise is as large; else of any size, to climb.
  int64_t stride() {
    if (random_.bits() % 4 == 0) return random_stride(random_, kBinadeBits);
    const int64_t reach = int64_t{1} << random_.between(kBinadeBits - 6, kBinadeBits);
    return random_.between(-reach, reach);
  }

  Domain domain_;
  int64_t budget_;
  Random random_;
  int64_t spent_ = 0;
  size_t next_edge_ = 0;
  std::array<bool, kMetrics.size()> sought_{};
  std::array<std::vector<Peak>, kMetrics.size()> peaks_;  // the worst first
  std::vector<int64_t> places_;                           // of the last batch
};

}  // namespace

std::unique_ptr<Strategy> peak_search(const Domain& domain, const Method& method) {
  return std::make_unique<PeakSearch>(domain, method);
}

}  // namespace ulpine::precision
