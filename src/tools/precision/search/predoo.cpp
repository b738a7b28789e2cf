// The two strategies of Predoo (Zhang et al., ISSTA 2021). Samples leave a queue in the order that
// they entered it, so running many in one call changes nothing of what is tried.
#include <deque>

#include "tools/precision/search/strategy.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kCorpus = 1000;

struct Sample {
  std::vector<double> values;
  double to_beat = -1;  // the error of the sample that it is a perturbation of
};

class Predoo final : public Strategy {
 public:
  Predoo(const MeasuredModel& target, const Method& method)
      : target_(target),
        method_(method),
        random_(method.seed),
        size_(sample_size(target)),
        samples_left_((method.evaluations + size_ - 1) / size_) {
    for (const SubjectInput& input : target.inputs) {
      for (int64_t i = 0; input.searched() && i < input.size; ++i) {
        if (input.stacked) {
          domains_.push_back(&input.domain);
        } else {
          // Predoo keeps a layer's weights, and varies its input.
          shared_.push_back(input.domain.nearest(draw(input.domain)));
        }
      }
    }
  }

  void propose(Batch& batch, int64_t room) override {
    batch.unrounded = true;
    batch.shared = shared_;
    if (queue_.empty()) refill();
    running_.clear();
    for (batch.count = 0; batch.count < room && !queue_.empty(); batch.count += size_) {
      running_.push_back(std::move(queue_.front()));
      queue_.pop_front();
      std::ranges::copy(running_.back().values, batch.own.begin() + batch.count * target_.width);
    }
    batch.count = std::min(batch.count, room);
    samples_left_ -= std::ssize(running_);
  }

  bool learns() const override { return method_.strategy == StrategyKind::guided; }

  void learn(const Batch& batch, const Scores& scores) override {
    const Metric metric = method_.main_metric();
    for (int64_t i = 0; i < batch.count / size_; ++i) {
      double error = 0;
      for (const double score : std::span(scores[metric]).subspan(i * size_, size_)) {
        error = metric == kMeanAbsolute ? error + score / static_cast<double>(size_)
                                        : std::max(error, score);
      }
      if (error > running_[i].to_beat) add_perturbations(running_[i].values, error);
    }
  }

 private:
  double draw(const Domain& domain) { return domain.folded(method_.scale * random_.normal()); }

  void refill() {
    for (int64_t i = 0; i < kCorpus && std::ssize(queue_) < samples_left_; ++i) {
      std::vector<double> values(size_ * target_.width);
      for (size_t k = 0; k < values.size(); ++k) values[k] = draw(*domains_[k % domains_.size()]);
      queue_.push_back({values});
      if (!learns()) add_perturbations(values, 0);
    }
  }

  void add_perturbations(const std::vector<double>& values, double error) {
    for (const double amount : method_.perturbations) {
      if (std::ssize(queue_) >= samples_left_) return;
      Sample& sample = queue_.emplace_back(Sample{values, error});
      for (size_t k = 0; k < values.size(); ++k) {
        const Domain& domain = *domains_[k % domains_.size()];
        sample.values[k] = std::clamp(values[k] + amount, domain.low(), domain.high());
      }
    }
  }

  const MeasuredModel& target_;
  Method method_;
  Random random_;
  int64_t size_;
  int64_t samples_left_;
  std::vector<const Domain*> domains_;  // of each number of a candidate
  std::vector<double> shared_;
  std::deque<Sample> queue_;
  std::vector<Sample> running_;
};

}  // namespace

std::unique_ptr<Strategy> predoo(const MeasuredModel& target, const Method& method) {
  return std::make_unique<Predoo>(target, method);
}

}  // namespace ulpine::precision
