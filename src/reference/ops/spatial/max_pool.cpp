#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/spatial/window.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

// Folds the windows of one plane, an axis at a time, so that most loops run along whole rows.
class PlaneFolder {
 public:
  explicit PlaneFolder(const Window& window) : window_(window) {
    for (const WindowAxis& axis : window) {
      inputs_.push_back(axis.input);
      std::vector<TapRange>& sources = sources_.emplace_back();
      for (int64_t position = 0; position < axis.output; ++position) {
        const TapRange taps = axis.taps_within(position, 0, axis.input);
        sources.push_back({axis.source(position, taps.first), taps.count});
        has_empty_window_ |= taps.count == 0;
      }
    }
  }

  bool has_empty_window() const { return has_empty_window_; }

  template <typename T, typename Combine>
  void fold(const T* from, T* result, T if_empty, Combine combine) const {
    thread_local std::array<std::vector<T>, 2> scratch;
    const auto rank = std::ssize(window_);
    int64_t outer = 1;
    for (int64_t d = 0; d < rank; ++d) {
      const WindowAxis& axis = window_[d];
      const int64_t inner = extent(inputs_, d + 1, rank);
      if (d + 1 < rank) scratch[d % 2].resize(outer * axis.output * inner);
      T* const start = d + 1 < rank ? scratch[d % 2].data() : result;
      T* to = start;
      for (int64_t row = 0; row < outer; ++row, from += axis.input * inner) {
        for (const auto [first, count] : sources_[d]) {
          if (count == 0) {
            std::fill_n(to, inner, if_empty);
          } else {
            fold_rows(from + first * inner, axis.dilation * inner, count, {to, to + inner},
                      combine);
          }
          to += inner;
        }
      }
      from = start;
      outer *= axis.output;
    }
  }

 private:
  template <typename T, typename Combine>
  static void fold_rows(const T* from, int64_t step, int64_t count, std::span<T> to,
                        Combine combine) {
    if (to.size() == 1) {
      T folded = *from;
      for (int64_t tap = 1; tap < count; ++tap) folded = combine(folded, from[tap * step]);
      to[0] = folded;
      return;
    }
    std::copy_n(from, to.size(), to.begin());
    for (int64_t tap = 1; tap < count; ++tap) {
      const T* row = from + tap * step;
      for (size_t i = 0; i < to.size(); ++i) to[i] = combine(to[i], row[i]);
    }
  }

  Window window_;
  Shape inputs_;
  std::vector<std::vector<TapRange>> sources_;  // by axis and position, in input coordinates
  bool has_empty_window_ = false;
};

constexpr auto kLarger = [](double a, double b) { return b > a ? b : a; };
constexpr auto kLargerOrNan = [](double a, double b) { return b > a || std::isnan(b) ? b : a; };

// Fills `high`, unless it is empty, with the top of each element's reach. Gives whether the
// reference holds a NaN or an infinity.
bool scan_plane(std::span<const Tensor> lanes, int64_t first, int64_t size,
                std::span<double> high) {
  bool has_special = false;
  for (int64_t at = 0; at < size; at += Block::kCapacity) {
    const size_t count = std::min<int64_t>(Block::kCapacity, size - at);
    const auto block_of = [&](const Tensor& lane) {
      return load(std::span<const double>(lane.data<double>() + first + at, count));
    };
    const Block value = block_of(lanes[0]);
    has_special |= !std::isfinite(total(value));
    if (high.empty()) continue;
    Block squares = 0 * is_nan(value);
    for (const Tensor& lane : lanes.subspan(1))
      add_squared_deviation(squares, block_of(lane), value);
    const double reach = kReach / std::sqrt(static_cast<double>(lanes.size() - 1));
    store(value + reach * rough_sqrt(squares), high.subspan(at, count));
  }
  return has_special;
}

Tensor pooled_doubts(const Value& x, const PlaneFolder& folder, const Shape& shape) {
  const int64_t planes = shape[0] * shape[1];
  std::vector<uint8_t> flags(x.size() / planes);
  const Tensor doubts(DType::u8, shape);
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t i = 0; i < std::ssize(flags); ++i) {
      const int64_t at = plane * std::ssize(flags) + i;
      flags[i] = x.doubts ? x.doubts.data<uint8_t>()[at] : 0;
      if (std::isnan(x.reference().double_at(at))) flags[i] |= kNanOperand;
    }
    folder.fold<uint8_t>(flags.data(), doubts.data<uint8_t>() + plane * (doubts.size() / planes),
                         kUnspecified, std::bit_or<uint8_t>());
  }
  return doubts;
}

// A loser of the window may win in the backend, without having won in any shadow. And backends
// that start from the lowest finite number never give minus infinity.
Value widened_by_rivals(Context& context, const Value& y, const Tensor& high) {
  return elementwise(context, y.dtype, {y, Value(high)},
                     {.value = [](std::span<const Block> x) { return x[0]; },
                      .noise =
                          [](Noise& n) {
                            n.reach = deviation(n.x[1].value, n.y.value);
                            n.doubt(n.y.value == kLowest, kNanOperand);
                          }});
}

Value window_maxima(Context& context, const Value& x, const Window& window, const Shape& shape) {
  std::vector<Tensor> from, to;
  for (const Tensor& lane : x.lanes) {
    from.push_back(convert(lane, DType::f64));
    to.emplace_back(DType::f64, shape);
  }
  const PlaneFolder folder(window);
  const Tensor high = x.noisy() && is_float(x.dtype) ? Tensor(DType::f64, shape) : Tensor();
  const int64_t planes = shape[0] * shape[1];
  const int64_t in_size = x.size() / planes, out_size = to[0].size() / planes;
  std::vector<uint8_t> has_special(planes);
  parallel_for(planes, 1 + 32768 / (1 + in_size), [&](int64_t first, int64_t last) {
    std::vector<double> tops(high ? in_size : 0);
    for (int64_t plane = first; plane < last; ++plane) {
      const auto fold = [&](const double* source, const Tensor& target) {
        double* result = target.data<double>() + plane * out_size;
        has_special[plane] ? folder.fold(source, result, kLowest, kLargerOrNan)
                           : folder.fold(source, result, kLowest, kLarger);
      };
      has_special[plane] = scan_plane(from, plane * in_size, in_size, tops);
      for (size_t i = 0; i < to.size(); ++i) fold(from[i].data<double>() + plane * in_size, to[i]);
      if (high) fold(tops.data(), high);
    }
  });

  const bool doubtful =
      x.doubts || folder.has_empty_window() || std::ranges::count(has_special, 1) > 0;
  if (!is_float(x.dtype)) {
    for (Tensor& lane : to) lane = convert(lane, x.dtype);
  }
  Value y(x.dtype, to, doubtful ? pooled_doubts(x, folder, shape) : Tensor());
  if (!is_float(x.dtype) || !(high || doubtful)) return y;
  return widened_by_rivals(context, y, high ? high : to[0]);
}

// Where the window at `position` reads within its plane, in row-major order.
void window_offsets(const Window& window, const Shape& position, Shape& offsets) {
  offsets.assign(1, 0);
  for (size_t d = 0; d < window.size(); ++d) {
    const auto [first, count] = window[d].taps_within(position[d], 0, window[d].input);
    const int64_t rows = std::ssize(offsets);
    offsets.resize(rows * count);
    for (int64_t i = rows * count - 1; i >= 0; --i) {
      offsets[i] =
          offsets[i / count] * window[d].input + window[d].source(position[d], first + i % count);
    }
  }
}

int64_t column_major(int64_t offset, const Window& window) {
  int64_t result = 0;
  for (const WindowAxis& axis : std::views::reverse(window)) {
    result = result * axis.input + offset % axis.input;
    offset /= axis.input;
  }
  return result;
}

// Within its plane.
bool rivals_best(const double* value, const double* spread, int64_t offset, int64_t best) {
  return value[offset] + kReach * (spread[offset] + spread[best]) >= value[best];
}

Candidates tied_indices(const Tensor& values, const Tensor& spreads, const Window& window,
                        bool by_columns) {
  const Shape outputs = output_extents(window);
  const int64_t in_size = extent(values.shape(), 2, values.rank());
  return std::make_shared<Candidates::element_type>([=](int64_t element, int64_t index) {
    Shape position(outputs.size()), offsets;
    for (size_t d = outputs.size(); d-- > 0; element /= outputs[d])
      position[d] = element % outputs[d];
    window_offsets(window, position, offsets);
    const int64_t first = element * in_size;
    const double* value = values.data<double>() + first;
    const int64_t best = std::ranges::max(offsets, {}, [&](int64_t i) { return value[i]; });
    return std::ranges::any_of(offsets, [&](int64_t i) {
      return index == first + (by_columns ? column_major(i, window) : i) &&
             rivals_best(value, spreads.data<double>() + first, i, best);
    });
  });
}

// The specification does not say which of equal elements wins, so exact ties are open too.
Value winning_indices(const Call& call, const Value& x, const Window& window, const Value& y) {
  const Tensor values = convert(x.reference(), DType::f64), spreads = spread_of(x);
  const Tensor indices = Tensor::zeros(DType::i64, y.shape());
  const Tensor ties = Tensor::zeros(DType::u8, y.shape());
  const Shape outputs = output_extents(window);
  const int64_t planes = y.shape()[0] * y.shape()[1];
  const int64_t in_size = x.size() / planes, out_size = y.size() / planes;
  const bool by_columns = call.flag("storage_order");
  parallel_for(out_size, 256, [&](int64_t first, int64_t last) {
    Shape position(outputs.size()), offsets;
    for (int64_t d = std::ssize(outputs) - 1, rest = first; d >= 0; rest /= outputs[d--]) {
      position[d] = rest % outputs[d];
    }
    for (int64_t at = first; at < last; ++at, ulpine::advance(position, outputs)) {
      window_offsets(window, position, offsets);
      for (int64_t plane = 0; plane < planes && !offsets.empty(); ++plane) {
        const double* value = values.data<double>() + plane * in_size;
        const double* spread = spreads.data<double>() + plane * in_size;
        const int64_t best = std::ranges::max(offsets, {}, [&](int64_t i) { return value[i]; });
        const bool tied = std::ranges::any_of(
            offsets, [&](int64_t i) { return i != best && rivals_best(value, spread, i, best); });
        indices.data<int64_t>()[plane * out_size + at] =
            plane * in_size + (by_columns ? column_major(best, window) : best);
        ties.data<uint8_t>()[plane * out_size + at] = tied ? kChoice : 0;
      }
    }
  });
  Value result = with_doubts(Value(DType::i64, {indices}, ties), y.doubts);
  // Where all of a window is the least number, backends find no winner.
  const double least = is_float(y.dtype) ? -float_format(y.dtype).largest
                                         : static_cast<double>(lowest_integer(y.dtype));
  const auto is_least = [&](const Block& best) { return best <= least; };
  if (call.context.keep_own_noise && !y.doubts && !any_element(y.reference(), is_least))
    result.candidates = tied_indices(values, spreads, window, by_columns);
  return result;
}

Values max_pool(Call& call) {
  const Window window = pooling_window(call, call[0]);
  const Value x = is_float(call[0].dtype) ? as_held(call.context, call[0]) : call[0];
  const Shape shape = image_shape(x.shape()[0], x.shape()[1], output_extents(window));
  if (element_count(shape) == 0) {
    return {Value(Tensor(x.dtype, shape)), Value(Tensor(DType::i64, shape))};
  }
  const Value y = window_maxima(call.context, x, window, shape);
  if (!call.wants(1)) return {y};
  return {y, winning_indices(call, x, window, y)};
}

}  // namespace

void add_max_pool_kernels(KernelTable& table) { table.add_multi("MaxPool", max_pool); }

}  // namespace ulpine
