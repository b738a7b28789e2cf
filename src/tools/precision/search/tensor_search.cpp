// The search over several numbers at once. It keeps the worst candidates so far, and tries changes
// to them: from one bit of one element to the scale of a whole input.
#include "tools/precision/search/strategy.h"

namespace ulpine::precision {
namespace {

constexpr size_t kKept = 24;

struct Elite {
  double score;
  std::vector<double> own, shared;
};

// One searched input, within a row of Batch::own or within Batch::shared.
struct Part {
  const SubjectInput* input;
  std::vector<double> edges;

  std::span<double> of(std::span<double> row) const {
    return row.subspan(input->offset, input->size);
  }
};

class TensorSearch final : public Strategy {
 public:
  TensorSearch(const MeasuredModel& target, const Method& method)
      : target_(target), metrics_(sought_metrics(method)), random_(method.seed) {
    for (const SubjectInput& input : target.inputs) {
      if (!input.searched()) continue;
      (input.stacked ? own_ : shared_).push_back({&input, input.domain.grid.edges()});
    }
  }

  void propose(Batch& batch, int64_t room) override {
    const int64_t round = round_++;
    const std::vector<Elite>& elites = elites_[metrics_[(round - round / 4) % metrics_.size()]];
    const bool seeding = round == 1 || round % 32 == 2;
    batch.count = room;
    batch.blind = !seeding && (round % 4 == 0 || elites.empty());
    if (batch.blind || seeding) {
      for (const Part& part : shared_) fill(part, part.of(batch.shared), seeding);
      for (int64_t i = 0; i < room; ++i) {
        // Single numbers are any bit pattern in half of the rows, and each pairing gets a quarter.
        auto patterns = static_cast<uint64_t>(target_.pointwise() ? i % 4 : 0);
        for (const Part& part : own_) {
          if (!seeding && patterns % 2 != 0) {
            part.of(row(batch, i))[0] = any_number(part.input->domain);
          } else {
            fill(part, part.of(row(batch, i)), seeding);
          }
          patterns /= 2;
        }
      }
      return;
    }
    const Elite* parent = &choose(elites);
    batch.shared = parent->shared;
    if (!shared_.empty() && below(2) == 0) mutate(shared_, batch.shared);
    // Single numbers are so cheap to try that choosing them would take most of the time.
    const int64_t brood = target_.pointwise() ? std::clamp<int64_t>(room / 256, 1, 32) : 1;
    for (int64_t i = 0; i < room; i += brood) {
      // Each is the worst only with its own shared inputs.
      if (shared_.empty()) parent = &choose(elites);
      std::ranges::copy(parent->own, row(batch, i).begin());
      mutate(own_, row(batch, i));
      if (brood > 1) scatter_around(batch, i, std::min(i + brood, room));
    }
  }

  void learn(const Batch& batch, const Scores& scores) override {
    // The best of each slice, so that one family does not take every place at once.
    const int64_t slice = (batch.count + 7) / 8;
    for (const Metric metric : kMetrics) {
      std::vector<Elite>& elites = elites_[metric];
      for (int64_t first = 0; first < batch.count; first += slice) {
        const auto begin = scores[metric].begin();
        const auto end = begin + std::min(first + slice, batch.count);
        const double least = elites.size() < kKept ? -1 : elites.back().score;
        auto best = std::find_if(begin + first, end, [&](double score) { return score > least; });
        if (best == end) continue;
        best = std::max_element(best, end);
        const auto place = std::ranges::lower_bound(elites, *best, std::greater(), &Elite::score);
        if (place != elites.end() && place->score == *best) continue;
        const auto own = batch.own.begin() + (best - begin) * target_.width;
        elites.insert(place, {*best, {own, own + target_.width}, batch.shared});
        if (elites.size() > kKept) elites.pop_back();
      }
    }
  }

 private:
  size_t below(size_t count) { return (random_.bits() >> 32) * count >> 32; }
  double signed_uniform() { return 2 * random_.uniform() - 1; }

  std::span<double> row(Batch& batch, int64_t index) const {
    return std::span(batch.own).subspan(index * target_.width, target_.width);
  }

  const Elite& choose(const std::vector<Elite>& elites) {
    return elites[below(below(elites.size()) + 1)];
  }

  double any_number(const Domain& domain) {
    return domain.at(random_.between(domain.first, domain.last));
  }

  double any_edge(const Part& part) {
    const Domain& domain = part.input->domain;
    const double edge =
        domain.nearest(part.edges[below(part.edges.size())] * (below(2) == 0 ? 1 : -1));
    return below(2) == 0 ? edge : moved(domain, edge, 3);
  }

  double moved(const Domain& domain, double value, int bits) {
    return domain.at(domain.grid.place(value) + random_stride(random_, bits));
  }

  void fill(const Part& part, std::span<double> values, bool seeding) {
    seeding ? fill_with_edges(part, values) : fill_blindly(part, values);
  }

  // Bell-shaped, at one of many scales.
  void fill_blindly(const Part& part, std::span<double> values) {
    const Domain& domain = part.input->domain;

    const double scale = static_cast<double>(1 << below(10)) / 16;
    for (double& value : values) {
      const double draw = scale * (signed_uniform() + signed_uniform() + signed_uniform());
      value = domain.nearest(draw >= domain.low() && draw <= domain.high()
                                 ? draw
                                 : std::lerp(domain.low(), domain.high(), random_.uniform()));
    }
  }

  // Close to one edge, or to two.
  void fill_with_edges(const Part& part, std::span<double> values) {
    const Domain& domain = part.input->domain;
    const std::array edges = {any_edge(part), any_edge(part)};
    const size_t kinds = 1 + below(2);
    const auto bits = static_cast<int>(below(domain.grid.format().mantissa_bits + 1));
    for (double& value : values) {
      value = edges[below(kinds)];
      if (bits > 0) value = moved(domain, value, bits);
    }
  }

  // Fills the rows after `first` with neighbours of it, which differ in their low bits.
  void scatter_around(Batch& batch, int64_t first, int64_t end) {
    for (const Part& part : own_) {
      const Domain domain = part.input->domain;
      double* const values = &batch.own[part.input->offset];
      const int64_t reach = (int64_t{1} << below(domain.grid.format().mantissa_bits + 2)) - 1;
      const int64_t lowest = domain.grid.place(values[first * target_.width]) - reach / 2;
      for (int64_t i = first + 1; i < end; ++i) {
        values[i * target_.width] =
            domain.at(lowest + (static_cast<int64_t>(random_.bits() >> 1) & reach));
      }
    }
  }

  void mutate(std::span<const Part> parts, std::span<double> whole) {
    do {
      const Part& part = parts[below(parts.size())];
      const std::span<double> values = part.of(whole);
      if (values.size() > 1 && below(4) == 0) {
        change_all(part, values);
        continue;
      }
      const size_t count = size_t{1} << below(below(std::bit_width(values.size())) + 1);
      const size_t how = below(8);
      for (size_t i = 0; i < count; ++i) change_one(part, values[below(values.size())], how, whole);
    } while (below(3) == 0);
  }

  void change_one(const Part& part, double& value, size_t how, std::span<const double> others) {
    const Domain& domain = part.input->domain;
    const int mantissa = domain.grid.format().mantissa_bits;
    switch (how) {
      case 0: value = any_edge(part); break;
      case 1: value = below(2) == 0 ? any_number(domain) : domain.nearest(-value); break;
      case 2: fill_blindly(part, {&value, 1}); break;
      case 3:  // near another, with either sign, so that the two cancel
        value =
            moved(domain, domain.nearest(others[below(others.size())] * (below(2) == 0 ? 1 : -1)),
                  mantissa);
        break;
      case 4: value = moved(domain, value, mantissa + 7); break;
      default: value = moved(domain, value, mantissa + 1);
    }
  }

  void change_all(const Part& part, std::span<double> values) {
    const Domain& domain = part.input->domain;
    const size_t how = below(4);
    const double factor =
        how == 0 ? std::ldexp(1.0, below(2) == 0 ? 1 : -1) : std::exp2(signed_uniform());
    const double shift = values[below(values.size())] * signed_uniform();
    for (double& value : values) {
      value = domain.nearest(how < 2    ? value * factor
                             : how == 2 ? value + shift
                                        : std::copysign(value, shift));
    }
  }

  const MeasuredModel& target_;
  std::vector<Metric> metrics_;
  Random random_;
  std::vector<Part> own_, shared_;
  std::array<std::vector<Elite>, kMetrics.size()> elites_;  // the worst first
  int64_t round_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> tensor_search(const MeasuredModel& target, const Method& method) {
  return std::make_unique<TensorSearch>(target, method);
}

}  // namespace ulpine::precision
