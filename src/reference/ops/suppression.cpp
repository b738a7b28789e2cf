#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference/ops/families.h"
#include "reference/ops/interpolation.h"

namespace ulpine {
namespace {

constexpr double kUnit = 0x1p-24;

struct Box {
  std::array<double, 2> low, high;
  double slack;  // how far a backend's edges may be from these
};

Box make_box(const Coordinate* at, bool centred) {
  Box box{};
  for (int d = 0; d < 2; ++d) {
    const double a = centred ? at[d].value - at[d + 2].value / 2 : at[d].value;
    const double b = centred ? at[d].value + at[d + 2].value / 2 : at[d + 2].value;
    box.low[d] = std::min(a, b);
    box.high[d] = std::max(a, b);
    const bool rounds = static_cast<float>(a) != a || static_cast<float>(b) != b;
    const double rounding = centred && rounds ? 2 * kUnit * (std::abs(a) + std::abs(b)) : 0;
    box.slack = std::max(box.slack, kReach * (at[d].spread + at[d + 2].spread) + rounding);
  }
  return box;
}

// Intersection over union. `lean` is 1 for the most that rounding allows, -1 for the least, or 0.
double overlap(const Box& a, const Box& b, double lean) {
  const double slack = lean == 0 ? 0 : 2 * lean * std::max(a.slack, b.slack);
  double shared = 1, area_a = 1, area_b = 1;
  for (int d = 0; d < 2; ++d) {
    shared *= std::max(0.0, std::min(a.high[d], b.high[d]) - std::max(a.low[d], b.low[d]) + slack);
    area_a *= std::max(0.0, a.high[d] - a.low[d] - slack);
    area_b *= std::max(0.0, b.high[d] - b.low[d] - slack);
  }
  if (shared == 0) return 0;
  return shared / std::max(shared, area_a + area_b - shared) * (1 + lean * kReach * kUnit);
}

struct Limits {
  int64_t boxes;
  Coordinate overlap, score;
};

struct Kept {
  int64_t box;
  bool may_swap = false;
};

// The boxes that pass the score threshold, best first.
std::vector<int64_t> candidates(std::span<const Coordinate> scores, Coordinate least, bool& open) {
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    // At the threshold itself the text keeps a box, and ONNX's implementations drop it.
    if (!(scores[i].low() > least.high()) && !(scores[i].high() < least.low())) open = true;
    if (scores[i].value >= least.value) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i].value; });
  return order;
}

// Sets `open` if rounding or a tie could change which boxes are kept, and not only their order.
std::vector<Kept> suppress(std::span<const Box> boxes, std::span<const Coordinate> scores,
                           const Limits& limits, bool& open) {
  std::vector<Kept> kept;
  double worst_kept = std::numeric_limits<double>::infinity();
  for (const int64_t box : candidates(scores, limits.score, open)) {
    const bool full = std::ssize(kept) >= limits.boxes;
    if (full && scores[box].high() < worst_kept) continue;
    const auto may_outrank = [&](const Kept& k) {
      return scores[box].high() >= scores[k.box].low();
    };
    const auto overlaps = [&](const Kept& k, double lean) {
      const double most = limits.overlap.value - lean * kReach * limits.overlap.spread;
      return overlap(boxes[box], boxes[k.box], lean) > most;
    };
    if (std::ranges::any_of(kept, [&](Kept k) { return overlaps(k, -1) && !may_outrank(k); })) {
      continue;
    }
    if (full || std::ranges::any_of(kept, [&](Kept k) { return overlaps(k, 1); })) open = true;
    if (full || std::ranges::any_of(kept, [&](Kept k) { return overlaps(k, 0); })) continue;
    bool may_swap = false;
    for (Kept& earlier : kept) {
      if (may_outrank(earlier)) earlier.may_swap = may_swap = true;
    }
    kept.push_back({box, may_swap});
    worst_kept = std::min(worst_kept, scores[box].low());
  }
  return kept;
}

Coordinate threshold(const Call& call, size_t index, double otherwise) {
  if (!call.has(index)) return {otherwise};
  if (call[index].size() != 1) {
    refuse("a threshold has the shape {}, but must be one number", describe(call[index].shape()));
  }
  return coordinates_of(call[index])[0];
}

Value non_max_suppression(Call& call) {
  const Shape &box_shape = call[0].shape(), &shape = call[1].shape();
  if (shape.size() != 3 || box_shape != Shape{shape[0], shape[2], 4}) {
    refuse("it needs boxes [N,B,4] and scores [N,C,B], but is given {} and {}", describe(box_shape),
           describe(shape));
  }
  const Limits limits{call.has(2) ? call.integer(2) : 0, threshold(call, 3, 0),
                      threshold(call, 4, -std::numeric_limits<double>::infinity())};
  if (std::isnan(limits.overlap.value) || limits.overlap.value < 0 || limits.overlap.value > 1) {
    refuse("iou_threshold is {}, but must be from 0 to 1", limits.overlap.value);
  }
  const auto corners = coordinates_of(call[0]), scores = coordinates_of(call[1]);
  const bool centred = call.flag("center_point_box");
  std::vector<Box> boxes;
  for (size_t i = 0; i < corners.size(); i += 4) boxes.push_back(make_box(&corners[i], centred));
  // Areas that float32 cannot hold make the overlap NaN in some backends.
  const auto too_large = [](Coordinate at) { return !(std::abs(at.value) + at.spread < 0x1p62); };
  if (limits.boxes > 0 && std::ranges::any_of(corners, too_large)) call.path_uncertain = true;

  std::vector<int64_t> rows, doubts;
  const int64_t classes = shape[1], count = shape[2];
  for (int64_t list = 0; list * count < std::ssize(scores) && limits.boxes > 0; ++list) {
    for (const Kept kept :
         suppress(std::span(boxes).subspan(list / classes * count, count),
                  std::span(scores).subspan(list * count, count), limits, call.path_uncertain)) {
      rows.insert(rows.end(), {list / classes, list % classes, kept.box});
      doubts.insert(doubts.end(), {0, 0, kept.may_swap ? kChoice : 0});
    }
  }
  const Shape result{std::ssize(rows) / 3, 3};
  return with_doubts(Value(Tensor::from_integers(DType::i64, result, rows)),
                     Tensor::from_integers(DType::u8, result, doubts));
}

}  // namespace

void add_suppression_kernels(KernelTable& table) {
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace ulpine
