#include "reference/engine/elementwise.h"

#include <atomic>
#include <cmath>
#include <mutex>
#include <vector>

#include "reference/engine/blocks.h"
#include "reference/engine/draws.h"
#include "reference/engine/grid.h"
#include "reference/engine/shapes.h"
#include "reference/engine/walk.h"
#include "reference/simd/panels.h"
#include "reference/simd/rounding.h"

namespace ulpine {
namespace {

constexpr size_t kMostOperands = 6;
using Flags = std::array<uint8_t, Block::kCapacity>;

// Zeros, allocated when a block first has something else to write.
class LazyTensor {
 public:
  const Tensor& get(DType dtype, const Shape& shape) {
    std::call_once(made_, [&] { tensor_ = Tensor::zeros(dtype, shape); });
    return tensor_;
  }
  const Tensor& if_made() const { return tensor_; }

 private:
  std::once_flag made_;
  Tensor tensor_;
};

void read_broadcast(const Tensor& tensor, const StridedWalk& walk, int64_t first, int count,
                    Block& block) {
  const bool repeats = walk.run_stride() == 0;
  block.resize(count);
  if (walk.one_run() && !repeats) return read_run(tensor, first, block.data(), count);
  walk.runs(first, first + count, [&](int64_t position, int64_t offset, int64_t length) {
    double* to = block.data() + (position - first);
    if (!repeats) return read_run(tensor, offset, to, static_cast<int>(length));
    read_run(tensor, offset, to, 1);
    if (length == count) {
      block = Block(*to);
    } else {
      fill_run(*to, to, length);
    }
  });
}

// One application of an elementwise operator. Blocks may run on any thread.
class Pass {
 public:
  Pass(Context& context, DType result, std::span<const Value> operands, const Elementwise& op)
      : context_(context), operands_(operands), op_(op), dtype_(result) {
    for (const Value& x : operands) {
      shape_ = broadcast_shapes(shape_, x.shape());
      noisy_operands_ |= x.noisy();
    }
    for (const Value& x : operands)
      walks_.emplace_back(shape_, broadcast_strides(x.shape(), shape_));
    const DType rounds_as = is_float(result) ? result : operands.front().dtype;
    format_ = context.format(is_float(rounds_as) ? rounds_as : DType::f64);
    stream_ = context.next_stream();
    const int shadows = noisy_operands_ || op.noise ? context.shadows : 0;
    for (const Value& x : operands) {
      if (x.reference().bytes() != context.donated) continue;
      if (x.shape() == shape_ && std::ssize(x.lanes) <= shadows + 1) lanes_ = x.lanes;
      context.donated = nullptr;
    }
    while (std::ssize(lanes_) <= shadows) lanes_.emplace_back(DType::f64, shape_);
  }

  Value run() {
    for_each_block(lanes_.front().size(),
                   [this](int64_t first, int count) { block(first, count); });
    context_.overflowed |= overflowed_;
    context_.stepped |= stepped_;
    if (!shadows_differ_) lanes_.resize(1);
    if (!is_float(dtype_)) {
      for (Tensor& lane : lanes_) lane = convert(lane, dtype_);
    }
    Value result(dtype_, std::move(lanes_), doubts_.if_made());
    result.own_noise = own_noise_.if_made();
    result.addends = addends_.if_made();
    result.least = least_.if_made();
    result.most = most_.if_made();
    return result;
  }

 private:
  int shadows() const { return static_cast<int>(lanes_.size()) - 1; }

  void block(int64_t first, int count) {
    std::array<Block, kMostOperands> storage;
    const auto values = std::span(storage).first(operands_.size());
    for (size_t i = 0; i < values.size(); ++i) {
      read_broadcast(operands_[i].reference(), walks_[i], first, count, values[i]);
    }
    const Block reference = op_.value(values);
    write_block(reference, lanes_.front(), first, count);
    if (context_.shadows != 0) shadow_block(first, count, values, reference);
  }

  // Apart from block(), so that a run without shadows does not pay for its large frame.
  [[gnu::noinline]] void shadow_block(int64_t first, int count, std::span<Block> values,
                                      const Block& reference) {
    Operand y{.value = reference};
    std::array<Operand, kMostOperands> x;
    for (size_t i = 0; i < values.size(); ++i) {
      x[i].value = values[i];
      if (operands_[i].addends) {
        read_broadcast(operands_[i].addends, walks_[i], first, count, x[i].addends);
      }
    }
    if (noisy_operands_) run_shadows(first, count, values, x, y);

    Flags doubts{};
    bool doubted = inherit_doubts(first, count, doubts);
    const Flags inherited = doubts;
    Noise noise{std::span(x).first(values.size()), y, format_, context_, doubts, doubted};
    if (op_.noise) op_.noise(noise);
    for (int i = 0; doubted && i < count; ++i) {
      if ((doubts[i] & kMayBeInfinite) != 0) doubts[i] ^= kMayBeInfinite | (~doubts[i] & kOverflow);
    }
    // Without Rule::steps, shadows take the steps that the reference takes.
    if (noise.low && !noise.sigma && !context_.rules.has(Rule::steps) && any(y.spread)) {
      for (const Tensor& lane : lanes_) write_block(y.value, lane, first, count);
      y.spread = 0;
    }
    if (any(y.spread)) {
      shadows_differ_ = true;
      if (is_float(dtype_) && (y.spread.uniform() || !std::isfinite(total(y.spread))))
        noise.doubt(!is_finite(y.spread), kPole);
    }
    if (shadows() != 0) perturb(first, count, noise, inherited);
    if (context_.keep_own_noise && noise.least) keep_range(first, count, noise);
    if (doubted && std::any_of(doubts.begin(), doubts.begin() + count, std::identity())) {
      std::copy_n(doubts.begin(), count, doubts_.get(DType::u8, shape_).data<uint8_t>() + first);
    }
  }

  void keep_range(int64_t first, int count, const Noise& noise) {
    if (!any(*noise.least) && !any(*noise.most)) return;
    const Block known = noise.low ? !noise.in_doubt() : Block(1);
    write_block(select(known, *noise.least, 0), least_.get(DType::f64, shape_), first, count);
    write_block(select(known, *noise.most, 0), most_.get(DType::f64, shape_), first, count);
  }

  void run_shadows(int64_t first, int count, std::span<Block> values, std::span<Operand> x,
                   Operand& y) const {
    const bool spreads = op_.noise && op_.reads_spread;
    for (int lane = 1; lane <= shadows(); ++lane) {
      for (size_t i = 0; i < values.size(); ++i) {
        if (!operands_[i].noisy()) continue;
        read_broadcast(operands_[i].lanes[lane], walks_[i], first, count, values[i]);
        if (spreads) add_squared_deviation(x[i].spread, values[i], x[i].value);
      }
      const Block shadow = op_.value(values);
      add_squared_deviation(y.spread, shadow, y.value);
      write_block(shadow, lanes_[lane], first, count);
    }
    const Block share = 1.0 / shadows();
    for (size_t i = 0; spreads && i < values.size(); ++i) {
      if (operands_[i].noisy()) x[i].spread = rough_sqrt(x[i].spread * share);
    }
    y.spread = rough_sqrt(y.spread * share);
  }

  bool inherit_doubts(int64_t first, int count, Flags& doubts) const {
    bool doubted = false;
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (!operands_[i].doubts) continue;
      doubted = true;
      const auto* from = operands_[i].doubts.data<uint8_t>();
      const int64_t stride = walks_[i].run_stride();
      walks_[i].runs(first, first + count, [&](int64_t position, int64_t offset, int64_t length) {
        for (int64_t j = 0; j < length; ++j)
          doubts[position - first + j] |= from[offset + j * stride];
      });
    }
    return doubted;
  }

  // The rule's sigma as an absolute size, with Rule::flushed_subnormals.
  Block rounding(const Noise& noise) const {
    if (!noise.sigma) return 0;
    const double flushed_below = format_.flushes ? format_.stored.smallest_normal : 0;
    return absolute_noise(noise.y.value, *noise.sigma,
                          {format_.unit, format_.least_noise, flushed_below});
  }

  void perturb(int64_t first, int count, Noise& noise, const Flags& inherited) {
    Block sigma = rounding(noise);
    if (noise.sigma) check_range(count, noise, sigma, inherited);
    const Block shared = context_.rules.has(Rule::shared_draw) && any(noise.shared)
                             ? where_noisy(sigma, noise.shared, format_.unit)
                             : Block(0);
    if (noise.reach && context_.rules.has(Rule::kinks)) {
      const Block hidden = *noise.reach * (1 / kReach);
      const Block unseen = hidden > 1.5 * noise.y.spread;
      if (any(unseen)) sigma = select(unseen & is_finite(noise.y.value), sigma + hidden, sigma);
    }

    const bool rounds = any(sigma);
    const uint64_t key = mix(stream_, first);
    const bool repeats = rounds && context_.rules.has(Rule::sum_bias);
    const Block grid =
        repeats ? grid_step(max(sigma, 0.6 * format_.unit * abs(noise.y.value))) : Block(0);
    const bool biased = rounds && add_bias(first, count, noise, sigma);
    for (int lane = 1; lane <= shadows() && (rounds || !noisy_operands_); ++lane) {
      const Tensor& source = lanes_[noisy_operands_ || biased ? lane : 0];
      if (repeats && rounds_to_grid(lane)) {
        const Block step = grid * grid_stretch(mix(context_.seed, lane));
        write_block(on_grid(read_block(source, first, count), step, sigma), lanes_[lane], first,
                    count);
        continue;
      }
      const double* from = source.data<double>() + first;
      add_draws(from, {lanes_[lane].data<double>() + first, static_cast<size_t>(count)}, sigma,
                normal_draws(mix(key, lane)), shared, *normal_draws(mix(~stream_, lane)));
    }
    if (noise.low && context_.rules.has(Rule::steps))
      sigma = sigma + flip(first, count, noise, key);
    if (any(sigma)) {
      shadows_differ_ = true;
      if (context_.keep_own_noise)
        write_block(sigma, own_noise_.get(DType::f64, shape_), first, count);
    }
    if (any(noise.addends))
      write_block(noise.addends, addends_.get(DType::f64, shape_), first, count);
  }

  // Says whether it wrote the shadows.
  bool add_bias(int64_t first, int count, const Noise& noise, const Block& sigma) {
    if (!any(noise.bias)) return false;
    const Block bias = where_noisy(sigma, noise.bias, format_.unit);
    for (int lane = 1; lane <= shadows(); ++lane) {
      const Block shadow = read_block(lanes_[noisy_operands_ ? lane : 0], first, count);
      write_block(shadow + bias, lanes_[lane], first, count);
    }
    return true;
  }

  void check_range(int count, Noise& noise, const Block& sigma, const Flags& inherited) {
    const Block furthest = furthest_size(noise.y.value, noise.y.spread, sigma, kReach);
    if (largest(furthest) < format_.overflow) return;
    const Block overflows = (furthest >= format_.overflow) & is_finite(noise.y.value);
    if (!any(overflows)) return;
    overflowed_ = true;
    noise.doubt(overflows, kMayBeInfinite);
    for (int i = 0; noise.keeps_infinity && i < count; ++i) {
      if (overflows[i] != 0 && inherited[i] == kMayBeInfinite) noise.doubts[i] &= ~kOverflow;
    }
  }

  // Rule::steps. Returns the size of the jumps.
  Block flip(int64_t first, int count, const Noise& noise, uint64_t key) {
    const Block& low = *noise.low;
    const Block& high = *noise.high;
    const Block fragile = (low != high) & is_finite(noise.y.value) & is_finite(high - low);
    if (!any(fragile)) return 0;
    stepped_ = true;
    for (int lane = 1; lane <= shadows(); ++lane) {
      const Block draw = load(std::span(normal_draws(mix(~key, lane)), count));
      Block side = lane == 1 ? high : lane == 2 ? low : select(draw > 0, high, low);
      if (lane > 2 && noise.middle) side = select(abs(draw) < 0.43, *noise.middle, side);
      write_block(select(fragile, side, read_block(lanes_[lane], first, count)), lanes_[lane],
                  first, count);
    }
    return select(fragile, abs(high - low) * 0.5, 0);
  }

  Context& context_;
  std::span<const Value> operands_;
  const Elementwise& op_;
  DType dtype_;
  Shape shape_;
  Format format_;
  uint64_t stream_;
  bool noisy_operands_ = false;
  std::vector<StridedWalk> walks_;
  std::vector<Tensor> lanes_;
  LazyTensor doubts_, own_noise_, addends_, least_, most_;
  std::atomic<bool> shadows_differ_ = false;
  std::atomic<bool> overflowed_ = false;
  std::atomic<bool> stepped_ = false;
};

Block first_operand(std::span<const Block> x) { return x[0]; }

}  // namespace

void Noise::doubt(const Block& where, Doubt why) {
  if (!any(where)) return;
  doubted = true;
  const int count = where.uniform() ? Block::kCapacity : where.size();
  for (int i = 0; i < count; ++i) doubts[i] |= where[i] != 0 ? why : 0;
}

Block Noise::in_doubt() const {
  if (!doubted) return 0;
  Block flags = Block::of_size(y.value.uniform() ? Block::kCapacity : y.value.size());
  for (int i = 0; i < flags.size(); ++i) flags.data()[i] = doubts[i] != 0 ? 1 : 0;
  return flags;
}

Block Noise::representable(const Block& value) const {
  // Every result of the reference fits float64; only a short one shows that nothing was rounded.
  const int bits = std::min(format.stored.mantissa_bits, 23);
  const Block size = abs(value);
  return fits_mantissa(value, bits) & (size <= format.stored.largest) &
         ((size >= format.stored.smallest_normal) | (size == 0));
}

Value elementwise(Context& context, DType result, std::span<const Value> operands,
                  const Elementwise& op) {
  if (operands.size() > kMostOperands) throw std::logic_error("elementwise: too many operands");
  if (context.shadows == 0) return Pass(context, result, operands, op).run();
  std::vector<Value> held;
  held.reserve(operands.size());
  for (const Value& x : operands) held.push_back(as_held(context, x));
  return Pass(context, result, held, op).run();
}

bool donate_buffer(Context& context, const Value& x) {
  constexpr int64_t kWorthIt = 4096;
  const auto own = [](const Tensor& lane) { return lane.dtype() == DType::f64 && !lane.shared(); };
  if (x.lanes.empty() || x.size() < kWorthIt || !std::ranges::all_of(x.lanes, own)) return false;
  context.donated = x.reference().bytes();
  return true;
}

Value as_held(Context& context, const Value& x) {
  if (context.shadows == 0 || x.noisy() || x.reference().dtype() == DType::f64) return x;
  if (!is_float(x.dtype) || x.dtype == DType::f64) return x;
  const Format format = context.format(x.dtype);
  const bool narrowed = format.stored.mantissa_bits < float_format(x.dtype).mantissa_bits;
  const auto subnormal = [&](const Block& value) {
    return (abs(value) < format.stored.smallest_normal) & (value != 0);
  };
  if (!narrowed && !(format.flushes && any_element(x.reference(), subnormal))) return x;
  const Elementwise hold{.value = first_operand, .noise = [](Noise& n) {
                           n.sigma = select(n.representable(n.y.value), 0, 0.6 * abs(n.y.value));
                           n.keeps_infinity = true;
                         }};
  return Pass(context, x.dtype, std::span(&x, 1), hold).run();
}

Value add_noise(Context& context, const Value& x, const Value& sigma) {
  if (context.shadows == 0) return x;
  return elementwise(context, x.dtype, {x, Value(DType::f64, {sigma.reference()})},
                     {.value = first_operand,
                      .noise = [](Noise& n) { n.sigma = abs(n.x[1].value); },
                      .reads_spread = false});
}

}  // namespace ulpine
