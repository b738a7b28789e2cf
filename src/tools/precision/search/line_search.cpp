// The search for a function of one number. It cuts the type into cells of neighbouring numbers,
// samples all of them, then those of ordinary size, and spends the rest on ever fewer of the worst.
#include <numbers>

#include "tools/precision/search/strategy.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kMostCells = 1 << 14;

struct Cell {
  int64_t tried = 0;
  ByMetric worst{};
  std::array<int64_t, kMetrics.size()> champion{};  // the place of that error
};

class LineSearch final : public Strategy {
 public:
  LineSearch(const Domain& domain, const Method& method)
      : domain_(domain),
        metrics_(sought_metrics(method)),
        budget_(method.evaluations),
        random_(method.seed) {
    const int64_t wanted = std::clamp<int64_t>(budget_ / 16, 2, kMostCells);
    while ((domain.size() - 1) >> bits_ >= wanted) ++bits_;
    first_cell_ = domain.first >> bits_;
    cells_.resize((domain.last >> bits_) - first_cell_ + 1);
    for (int64_t i = 0; i < std::ssize(cells_); ++i) {
      cells_[i].champion.fill((first_cell_ + i) << bits_);
      open_.push_back(i);
      std::swap(open_.back(), open_[random_.between(0, i)]);
      const double size = std::abs(domain.at((first_cell_ + i) << bits_));
      if (size >= 0x1p-10 && size < 0x1p7) ordinary_.push_back(i);
    }
    // Functions bend there, yet it is a small part of a type with a wide range.
    if (ordinary_.size() > cells_.size() / 4) ordinary_.clear();
    // Odd, so that it reaches every place of a cell, and irrational enough to spread them evenly.
    stride_ = static_cast<int64_t>(std::ldexp(std::numbers::phi - 1, bits_)) | 1;
    salt_ = random_.bits();
  }

  void propose(Batch& batch, int64_t room) override {
    places_.clear();
    batch.blind = spent_ == 0 || spent_ + room <= budget_ / 4;
    if (batch.blind) {
      sample(open_, room);
    } else {
      if (!std::exchange(tried_edges_, true)) add_edges(room);
      if (spent_ < budget_ / 2) sample(ordinary_, room);
      for (size_t i = 0; i < metrics_.size(); ++i) {
        const int64_t share =
            (room - std::ssize(places_)) / static_cast<int64_t>(metrics_.size() - i);
        pursue(metrics_[i], std::ssize(places_) + share);
      }
    }
    while (std::ssize(places_) < room)
      places_.push_back(random_.between(domain_.first, domain_.last));
    std::ranges::transform(places_, batch.own.begin(),
                           [grid = domain_.grid](int64_t at) { return grid.value(at); });
    batch.count = room;
    spent_ += room;
  }

  void learn(const Batch&, const Scores& scores) override {
    const std::span places(places_);
    Cell* const cells = cells_.data();
    for (const Metric metric : kMetrics) {
      const double* score = scores[metric].data();
      for (size_t i = 0; i < places.size(); ++i) {
        Cell& cell = cells[(places[i] >> bits_) - first_cell_];
        if (score[i] <= cell.worst[metric]) [[likely]]
          continue;
        cell.worst[metric] = score[i];
        cell.champion[metric] = places[i];
      }
    }
  }

 private:
  bool is_spent(int64_t cell) const { return cells_[cell].tried >> bits_ != 0; }

  // Takes untried places from these cells in equal parts, until there are `end` in all.
  void sample(std::vector<int64_t> from, int64_t end) {
    const int64_t mask = (int64_t{1} << bits_) - 1;
    while (!from.empty() && std::ssize(places_) < end) {
      const int64_t each = std::max<int64_t>((end - std::ssize(places_)) / std::ssize(from), 1);
      for (size_t i = 0; i < from.size() && std::ssize(places_) < end; ++i) {
        const int64_t index = from[turn_++ % from.size()];
        const auto offset = static_cast<int64_t>(mix(salt_, index) >> 16);
        int64_t& tried = cells_[index].tried;
        for (const int64_t last = std::min(tried + each, mask + 1); tried < last; ++tried) {
          const int64_t place =
              ((first_cell_ + index) << bits_) + ((offset + tried * stride_) & mask);
          if (place >= domain_.first && place <= domain_.last) places_.push_back(place);
        }
      }
      std::erase_if(from, [&](int64_t cell) { return is_spent(cell); });
    }
  }

  void add_edges(int64_t room) {
    for (const int64_t away : {0, 1, -1}) {
      for (const double edge : domain_.grid.edges()) {
        for (const double value : {edge, -edge}) {
          if (std::ssize(places_) == room) return;
          places_.push_back(
              std::clamp(domain_.grid.place(value) + away, domain_.first, domain_.last));
        }
      }
    }
  }

  void pursue(Metric metric, int64_t end) {
    const double left = 1 - static_cast<double>(spent_) / static_cast<double>(budget_);
    const auto breadth =
        static_cast<int64_t>(2 * std::pow(static_cast<double>(cells_.size()) / 4, left)) + 1;
    // A narrow peak, as at a zero of the function, is found by climbing and not by sampling.
    int64_t probes = (end - std::ssize(places_)) / 32;
    if (std::ssize(places_) == end) return;
    // A cell beside a bad one may only have been unlucky.
    std::vector<std::pair<double, uint64_t>> promise(cells_.size());
    for (size_t i = 0; i < cells_.size(); ++i) {
      const double beside = std::max(cells_[i > 0 ? i - 1 : i].worst[metric],
                                     cells_[std::min(i + 1, cells_.size() - 1)].worst[metric]);
      promise[i] = {std::max(cells_[i].worst[metric], 0.95 * beside), mix(salt_, i)};
    }
    const auto promise_of = [&](int64_t cell) { return promise[cell]; };
    while (std::ssize(places_) < end) {
      std::erase_if(open_, [&](int64_t cell) { return is_spent(cell); });
      if (open_.empty()) return;
      const auto cut = open_.begin() + std::min(breadth, std::ssize(open_));
      std::ranges::partial_sort(open_, cut, std::greater(), promise_of);
      for (; probes > 0; --probes) {
        const Cell& cell =
            cells_[open_[random_.bits() % std::min<size_t>(cut - open_.begin(), 32)]];
        const int64_t place = cell.champion[metric] + random_stride(random_, bits_ + 2);
        places_.push_back(std::clamp(place, domain_.first, domain_.last));
      }
      sample({open_.begin(), cut}, end);
    }
  }

  Domain domain_;
  std::vector<Metric> metrics_;
  int64_t budget_;
  Random random_;
  int bits_ = 0;  // a cell has 2^bits_ places
  int64_t first_cell_ = 0, stride_ = 1, spent_ = 0;
  uint64_t salt_ = 0, turn_ = 0;
  bool tried_edges_ = false;
  std::vector<Cell> cells_;
  std::vector<int64_t> open_;  // cells that may have untried places
  std::vector<int64_t> ordinary_;
  std::vector<int64_t> places_;  // of the last batch
};

}  // namespace

std::unique_ptr<Strategy> line_search(const Domain& domain, const Method& method) {
  return std::make_unique<LineSearch>(domain, method);
}

}  // namespace ulpine::precision
