#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "reference/engine/reading.h"
#include "reference/ops/families.h"
#include "reference/ops/spatial/interpolation.h"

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
std::vector<int64_t> suppress(std::span<const Box> boxes, std::span<const Coordinate> scores,
                              const Limits& limits, bool& open) {
  std::vector<int64_t> kept;
  double worst_kept = std::numeric_limits<double>::infinity();
  for (const int64_t box : candidates(scores, limits.score, open)) {
    const bool full = std::ssize(kept) >= limits.boxes;
    if (full && scores[box].high() < worst_kept) continue;
    const auto may_outrank = [&](int64_t k) { return scores[box].high() >= scores[k].low(); };
    const auto overlaps = [&](int64_t k, double lean) {
      const double most = limits.overlap.value - lean * kReach * limits.overlap.spread;
      return overlap(boxes[box], boxes[k], lean) > most;
    };
    if (std::ranges::any_of(kept, [&](int64_t k) { return overlaps(k, -1) && !may_outrank(k); })) {
      continue;
    }
    if (full || std::ranges::any_of(kept, [&](int64_t k) { return overlaps(k, 1); })) open = true;
    if (full || std::ranges::any_of(kept, [&](int64_t k) { return overlaps(k, 0); })) continue;
    kept.push_back(box);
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

using Place = std::array<int64_t, 3>;  // batch, class, box

struct Row {
  Place place;
  Coordinate score;
};

// The text calls the result a set. An order that an output shows is taken whatever it is. Where
// only later nodes see the rows, these are tried. ONNX's tests imply the first.
enum Order : uint8_t { kBestOfClass, kAsShown, kBestOfAll, kBestOfBatch, kByPlace };

// The output being judged that holds just these rows, in any order. Absent if there is none.
Tensor shown_rows(const Reading& reading, std::span<const Row> rows) {
  std::vector<Place> ours, theirs(rows.size());
  std::ranges::transform(rows, std::back_inserter(ours), &Row::place);
  std::ranges::sort(ours);
  for (const Data& output : reading.shown) {
    const Tensor& shown = output.tensor;
    if (!shown || is_float(shown.dtype()) || shown.shape() != Shape{std::ssize(rows), 3}) continue;
    for (int64_t i = 0; i < shown.size(); ++i) theirs[i / 3][i % 3] = shown.integer_at(i);
    std::ranges::sort(theirs);
    if (theirs == ours) return convert(shown, DType::i64);
  }
  return {};
}

Value in_order(std::vector<Row> rows, Order order) {
  // Rows are grouped by this many of their leading columns, and the best of a group comes first.
  const int64_t grouped = order == kBestOfAll     ? 0
                          : order == kBestOfBatch ? 1
                          : order == kByPlace     ? 3
                                                  : 2;
  const auto group = [&](const Row& row) {
    Place leading{};
    std::copy_n(row.place.begin(), grouped, leading.begin());
    return leading;
  };
  std::ranges::stable_sort(
      rows, {}, [&](const Row& row) { return std::tuple(group(row), -row.score.value); });
  const Shape shape{std::ssize(rows), 3};
  const Tensor places(DType::i64, shape), doubts = Tensor::zeros(DType::u8, shape);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(rows[i].place, places.data<int64_t>() + 3 * i);
    // A row may change places with the first that it could outrank, and moves all between.
    size_t first = i;
    for (size_t k = i; k > 0 && group(rows[k - 1]) == group(rows[i]); --k) {
      if (rows[i].score.high() >= rows[k - 1].score.low()) first = k - 1;
    }
    for (size_t k = first; first < i && k <= i; ++k) {
      std::fill_n(doubts.data<uint8_t>() + 3 * k + grouped, 3 - grouped, kChoice);
    }
  }
  return with_doubts(Value(places), doubts);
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

  std::vector<Row> rows;
  const int64_t classes = shape[1], count = shape[2];
  for (int64_t list = 0; list * count < std::ssize(scores) && limits.boxes > 0; ++list) {
    for (const int64_t box :
         suppress(std::span(boxes).subspan(list / classes * count, count),
                  std::span(scores).subspan(list * count, count), limits, call.path_uncertain)) {
      rows.push_back({{list / classes, list % classes, box}, scores[list * count + box]});
    }
  }
  const auto order =
      static_cast<Order>(rows.size() > 1 ? ask(call, "rows come",
                                               {"by score in each class", "in any order",
                                                "by score", "by score in each batch", "by index"})
                                         : 0);
  if (order == kAsShown) {
    if (const Tensor shown = shown_rows(*call.context.reading, rows)) return Value(shown);
  }
  return in_order(std::move(rows), order);
}

}  // namespace

void add_suppression_kernels(KernelTable& table) {
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace ulpine
