// Operators that find the largest or smallest elements along an axis.

#include <algorithm>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/ordering.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

// The elements of a tensor, as lines along one axis.
struct Lines {
  Lines(const Shape& shape, int64_t axis)
      : length(shape[axis]),
        inner(extent(shape, axis + 1, std::ssize(shape))),
        count(extent(shape, 0, axis) * inner) {}

  int64_t offset(int64_t line, int64_t position) const {
    return (line / inner * length + position) * inner + line % inner;
  }

  int64_t length, inner, count;
};

// Elements that compete for the first place.
struct Contest {
  Contest(Context& context, const Value& operand, int64_t along, bool wants_largest)
      : x(is_float(operand.dtype) ? as_held(context, operand) : operand),
        axis(along),
        largest(wants_largest),
        lines(x.shape(), axis),
        bounds(bounds_of(x)),
        doubts(merge_doubts(order_doubts(x), axis)) {}

  // The best and the worst that an element could be, signed so that more is better.
  double best(int64_t offset) const {
    return largest ? bounds.high.data<double>()[offset] : -bounds.low.data<double>()[offset];
  }
  double worst(int64_t offset) const {
    return largest ? bounds.low.data<double>()[offset] : -bounds.high.data<double>()[offset];
  }
  bool beats(int64_t key, int64_t other) const { return largest ? key > other : key < other; }

  Value x;
  int64_t axis;
  bool largest;
  Lines lines;
  Bounds bounds;
  Tensor doubts;  // of each line
};

// The position of each line's winner.
Tensor winners(const Contest& contest, const Tensor& lane, bool last_of_equals) {
  const Lines& lines = contest.lines;
  if (lines.length == 0 && lines.count != 0) refuse("an empty axis has no extreme element");
  const Tensor keys = order_keys(lane);
  return index_table(replace_axis(lane.shape(), contest.axis, {1}), [&](int64_t line) {
    const int64_t* key = keys.data<int64_t>() + lines.offset(line, 0);
    int64_t winner = 0;
    for (int64_t i = 1; i < lines.length; ++i) {
      const int64_t held = key[winner * lines.inner];
      const int64_t next = key[i * lines.inner];
      if (contest.beats(next, held) || (last_of_equals && next == held)) winner = i;
    }
    return winner;
  });
}

// The positions that rounding could make the winner, in order, the winner among them.
std::vector<int64_t> rivals(const Contest& contest, int64_t line, int64_t winner) {
  const int64_t first = contest.lines.offset(line, 0);
  const double to_beat = contest.worst(first + winner * contest.lines.inner);
  std::vector<int64_t> found;
  for (int64_t i = 0; i < contest.lines.length; ++i) {
    if (i == winner || contest.best(first + i * contest.lines.inner) > to_beat) found.push_back(i);
  }
  return found;
}

// Rule::steps: one shadow takes the last of the rivals, one the first, and the others any.
std::vector<Tensor> choose_among_rivals(Context& context, const Contest& contest,
                                        const Tensor& exact) {
  Random random(context.next_stream());
  std::vector<Tensor> lanes{exact};
  for (int64_t line = 0; line < contest.lines.count; ++line) {
    const std::vector<int64_t> found = rivals(contest, line, exact.data<int64_t>()[line]);
    if (found.size() == 1) continue;
    while (lanes.size() < contest.x.lanes.size()) {
      lanes.push_back(
          index_table(exact.shape(), [&](int64_t i) { return exact.data<int64_t>()[i]; }));
    }
    const int64_t last = std::ssize(found) - 1;
    for (size_t lane = 1; lane < lanes.size(); ++lane) {
      const int64_t choice = lane == 1 ? last : lane == 2 ? 0 : random.between(0, last);
      lanes[lane].data<int64_t>()[line] = found[choice];
    }
  }
  return lanes;
}

// An element may take a place if it could be as good as the worst that the place could hold, and
// as bad as the best. `low` and `high` are those ends, for each place.
Candidates rivals_for_places(const Contest& contest, const Tensor& low, const Tensor& high) {
  const Lines places(low.shape(), contest.axis);
  return std::make_shared<Candidates::element_type>(
      [=, lines = contest.lines, bounds = contest.bounds, doubts = contest.doubts](int64_t place,
                                                                                   int64_t index) {
        if (index < 0 || index >= lines.length) return false;
        const int64_t line =
            place / (places.length * places.inner) * places.inner + place % places.inner;
        if (doubts && doubts.data<uint8_t>()[line] != 0) return true;
        const int64_t offset = lines.offset(line, index);
        return !(bounds.high.data<double>()[offset] < low.data<double>()[place]) &&
               !(bounds.low.data<double>()[offset] > high.data<double>()[place]);
      });
}

// The offsets of each line's best k elements, best first. Of equals, the earlier comes first.
Tensor leaders(const Contest& contest, const Tensor& lane, int64_t k) {
  const Tensor keys = order_keys(lane);
  const int64_t* key = keys.data<int64_t>();
  Tensor offsets(DType::i64, replace_axis(lane.shape(), contest.axis, {k}));
  const Lines places(offsets.shape(), contest.axis);
  std::vector<int64_t> order(contest.lines.length);
  for (int64_t line = 0; line < places.count; ++line) {
    const int64_t first = contest.lines.offset(line, 0);
    for (int64_t i = 0; i < contest.lines.length; ++i) order[i] = first + i * places.inner;
    std::ranges::partial_sort(order, order.begin() + k, [&](int64_t a, int64_t b) {
      return key[a] == key[b] ? a < b : contest.beats(key[a], key[b]);
    });
    for (int64_t i = 0; i < k; ++i) offsets.data<int64_t>()[places.offset(line, i)] = order[i];
  }
  return offsets;
}

Tensor leading_values(const Contest& contest, const Tensor& lane, int64_t k) {
  return take(Value(lane), leaders(contest, lane, k)).reference();
}

// For the indices of the best k. Null where they are not wanted, or are exact.
Candidates candidates_of(Context& context, const Contest& contest, int64_t k) {
  if (!context.keep_own_noise || !contest.x.noisy() || contest.x.size() == 0) return {};
  return rivals_for_places(contest, leading_values(contest, contest.bounds.low, k),
                           leading_values(contest, contest.bounds.high, k));
}

Value arg_extreme(Call& call, bool largest) {
  const int64_t axis = resolve_axis(call.int_attribute("axis", 0), call[0].rank());
  const bool last = call.flag("select_last_index");
  const Contest contest(call.context, call[0], axis, largest);
  std::vector<Tensor> lanes;
  if (contest.x.noisy() && call.context.rules.has(Rule::steps)) {
    lanes =
        choose_among_rivals(call.context, contest, winners(contest, contest.x.reference(), last));
  } else {
    for (const Tensor& lane : contest.x.lanes) lanes.push_back(winners(contest, lane, last));
  }
  Value result(DType::i64, std::move(lanes), contest.doubts);
  result.candidates = candidates_of(call.context, contest, 1);
  call.context.stepped |= result.noisy();
  return call.flag("keepdims", true) ? result
                                     : reshape(result, replace_axis(result.shape(), axis, {}));
}

Value hardmax(Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t rank = call[0].rank();
  const bool flattens = call.opset < 13;
  const int64_t axis = resolve_axis(call.int_attribute("axis", flattens ? 1 : -1), rank);
  if (call[0].size() == 0) return call[0];
  const Value x =
      flattens ? reshape(call[0], {extent(shape, 0, axis), extent(shape, axis, rank)}) : call[0];
  const Contest contest(call.context, x, flattens ? 1 : axis, true);
  const Tensor first = winners(contest, contest.x.reference(), false);
  const Tensor ones = Tensor::zeros(DType::u8, x.shape());
  Tensor contested;
  for (int64_t line = 0; line < contest.lines.count; ++line) {
    const int64_t winner = first.data<int64_t>()[line];
    ones.data<uint8_t>()[contest.lines.offset(line, winner)] = 1;
    if (!contest.x.noisy()) continue;
    const std::vector<int64_t> found = rivals(contest, line, winner);
    if (found.size() == 1) continue;
    if (!contested) contested = Tensor::zeros(DType::u8, x.shape());
    for (const int64_t i : found)
      contested.data<uint8_t>()[contest.lines.offset(line, i)] = kChoice;
  }
  Value result(x.dtype, {convert(ones, x.dtype)}, contested);
  if (contested && call.context.keep_own_noise) {
    result.least = Tensor::zeros(DType::f64, x.shape());
    result.most = broadcast_to(constant(DType::f64, 1).reference(), x.shape());
  }
  return reshape(with_doubts(result, contest.doubts), shape);
}

// kChoice for each place whose holder could change places with another element.
Tensor contested_places(const Contest& contest, const Tensor& offsets) {
  const Lines places(offsets.shape(), contest.axis);
  Tensor doubts = Tensor::zeros(DType::u8, offsets.shape());
  std::vector<bool> placed(contest.x.size());
  for (int64_t i = 0; i < offsets.size(); ++i) placed[offsets.data<int64_t>()[i]] = true;
  for (int64_t line = 0; line < places.count; ++line) {
    const auto holder = [&](int64_t i) { return offsets.data<int64_t>()[places.offset(line, i)]; };
    const auto flag = [&](int64_t i) { doubts.data<uint8_t>()[places.offset(line, i)] = kChoice; };
    double worst_ahead = HUGE_VAL;
    for (int64_t i = 0; i < places.length; ++i) {
      if (contest.best(holder(i)) > worst_ahead) flag(i);
      worst_ahead = std::min(worst_ahead, contest.worst(holder(i)));
    }
    double best_behind = -HUGE_VAL;
    for (int64_t i = 0; i < contest.lines.length; ++i) {
      const int64_t offset = contest.lines.offset(line, i);
      if (!placed[offset]) best_behind = std::max(best_behind, contest.best(offset));
    }
    for (int64_t i = places.length - 1; i >= 0; --i) {
      if (contest.worst(holder(i)) < best_behind) flag(i);
      best_behind = std::max(best_behind, contest.best(holder(i)));
    }
  }
  return doubts;
}

// The k-th value is continuous in the elements, but has a kink wherever two cross (Rule::kinks).
Value noisy_top_values(Context& context, const Contest& contest, int64_t k) {
  std::vector<Tensor> lanes;
  lanes.reserve(contest.x.lanes.size());
  for (const Tensor& lane : contest.x.lanes) lanes.push_back(leading_values(contest, lane, k));
  Value values(contest.x.dtype, std::move(lanes));
  if (!is_float(values.dtype)) return values;
  const auto reach = [](Noise& n) {
    n.reach = max(deviation(n.y.value, n.x[1].value), deviation(n.x[2].value, n.y.value));
    n.keeps_infinity = true;
  };
  return elementwise(context, values.dtype,
                     {values, Value(leading_values(contest, contest.bounds.low, k)),
                      Value(leading_values(contest, contest.bounds.high, k))},
                     {.value = [](std::span<const Block> x) { return x[0]; }, .noise = reach});
}

Values top_k(Call& call) {
  const int64_t axis = resolve_axis(call.int_attribute("axis", -1), call[0].rank());
  const int64_t k = call.opset < 10 ? call.required<int64_t>("k") : call.integer(1);
  const int64_t length = call[0].shape()[axis];
  if (k < 0 || k > length) refuse("it cannot take {} of {} elements", k, length);
  const Shape shape = replace_axis(call[0].shape(), axis, {k});
  if (element_count(shape) == 0) {
    return {Value(Tensor(call[0].dtype, shape)), Value(Tensor(DType::i64, shape))};
  }
  const Contest contest(call.context, call[0], axis, call.flag("largest", true));
  const Tensor offsets = leaders(contest, contest.x.reference(), k);
  const Value indices(index_table(
      shape, [&](int64_t i) { return offsets.data<int64_t>()[i] / contest.lines.inner % length; }));
  Values results = contest.x.noisy()
                       ? Values{noisy_top_values(call.context, contest, k),
                                with_doubts(indices, contested_places(contest, offsets))}
                       : Values{take(contest.x, offsets), indices};
  for (Value& result : results) {
    result = with_doubts(std::move(result), contest.doubts);
    if (k > 1 && !call.flag("sorted", true)) result = with_doubt(std::move(result), kUnspecified);
  }
  if (k == 1 || call.flag("sorted", true))
    results[1].candidates = candidates_of(call.context, contest, k);
  return results;
}

}  // namespace

void add_ranking_kernels(KernelTable& table) {
  table.add("ArgMax", [](Call& call) { return arg_extreme(call, true); });
  table.add("ArgMin", [](Call& call) { return arg_extreme(call, false); });
  table.add("Hardmax", hardmax);
  table.add_multi("TopK", top_k);
}

}  // namespace ulpine
