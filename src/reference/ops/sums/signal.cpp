#include <algorithm>
#include <bit>
#include <cmath>

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/interpolation.h"
#include "reference/ops/sums/fft.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

constexpr int64_t kLongestTransform = int64_t{1} << 28;

struct Transform {
  int64_t axis, length;
  bool inverse, onesided;
};

// One signal within a tensor whose last axis holds a real part, and perhaps an imaginary one.
struct Strand {
  int64_t first, step, count, parts;
};

Strand strand_of(const Shape& shape, int64_t axis, int64_t index) {
  const int64_t parts = shape.back(), inner = extent(shape, axis + 1, std::ssize(shape) - 1);
  return {(index / inner * shape[axis] * inner + index % inner) * parts, inner * parts, shape[axis],
          parts};
}

// An inverse transform is the forward one between two conjugations.
void transform_strand(const Fft& fft, const Transform& t, const double* from, const Strand& in,
                      std::vector<Complex>& signal) {
  signal.assign(t.length, 0);
  const bool mirrored = t.inverse && t.onesided;
  for (int64_t k = 0; k < in.count; ++k) {
    const double* element = from + in.first + k * in.step;
    const Complex value(element[0], in.parts == 2 ? element[1] : 0);
    if (mirrored) signal[(t.length - k) % t.length] = value;
    signal[k] = t.inverse ? std::conj(value) : value;
  }
  fft.transform(signal);
  if (!t.inverse) return;
  for (Complex& value : signal) value = std::conj(value) / static_cast<double>(t.length);
}

// Each bin's error in units of u. Most of it is relative to the whole spectrum, not to that bin.
std::vector<double> spectrum_noise(std::span<const Complex> spectrum, const Format& format) {
  const auto n = static_cast<double>(spectrum.size());
  std::vector<double> sizes(spectrum.size());
  std::ranges::transform(spectrum, sizes.begin(), [](Complex value) { return std::abs(value); });
  const double peak = std::ranges::max(sizes);
  double energy = 0;
  for (const double size : sizes) energy += size > 0 ? (size / peak) * (size / peak) : 0;
  const double typical = peak * std::sqrt(energy / n);
  std::vector<double> noise(sizes.size(), 0.6 * std::sqrt(1 + std::log2(n)) * typical + 0.3 * peak);
  if (!std::has_single_bit(sizes.size())) {
    // Bluestein's chirp has angles of pi k^2 / n, which backends round before they reduce them.
    // That turns each bin, blurs them all, and gives a peak echoes in bins far from it.
    for (size_t k = 0; k < sizes.size(); ++k) {
      const double place = static_cast<double>(k) / n;
      noise[k] += n * (2.2 * place * place * sizes[k] + typical + 0.08 * peak);
    }
  }
  for (size_t k = 0; k < sizes.size(); ++k) {
    noise[k] = noise[k] * format.accumulator / format.unit + 0.6 * typical + sizes[k];
  }
  return noise;
}

Value fourier(Context& context, const Value& operand, const Transform& t) {
  if (t.length < 1 || t.length > kLongestTransform) {
    refuse("the transform's length is {}, but must be from 1 to {}", t.length, kLongestTransform);
  }
  const Value x = held_as_doubles(context, operand);
  const int64_t half = t.length / 2 + 1;
  Shape shape = x.shape();
  shape[t.axis] = t.onesided && !t.inverse ? half : t.length;
  shape.back() = t.onesided && t.inverse ? 1 : 2;
  std::vector<Tensor> lanes;
  while (lanes.size() < x.lanes.size()) lanes.emplace_back(DType::f64, shape);
  const Tensor sigma(DType::f64, shape), doubts = Tensor::zeros(DType::u8, shape);
  if (sigma.size() == 0) return {x.dtype, lanes};

  const Fft fft(t.length);
  const Format format = context.format(x.dtype);
  const int64_t strands = sigma.size() / (shape[t.axis] * shape.back());
  parallel_for(strands, 1 + 4096 / t.length, [&](int64_t first, int64_t last) {
    std::vector<Complex> signal;
    for (int64_t index = first; index < last; ++index) {
      Strand in = strand_of(x.shape(), t.axis, index);
      in.count = std::min(in.count, t.onesided && t.inverse ? half : t.length);
      const Strand out = strand_of(shape, t.axis, index);
      const auto write = [&](auto* to, auto entry) {
        for (int64_t k = 0; k < out.count; ++k) {
          for (int64_t p = 0; p < out.parts; ++p) to[out.first + k * out.step + p] = entry(k, p);
        }
      };
      // A shadow may hold a far larger signal than the reference, as after a step.
      std::vector<double> noise(context.shadows == 0 ? 0 : t.length);
      // The reference comes last, and stays in `signal`.
      for (size_t lane = lanes.size(); lane-- > 0;) {
        transform_strand(fft, t, x.lanes[lane].data<double>(), in, signal);
        write(lanes[lane].data<double>(),
              [&](int64_t k, int64_t p) { return p == 0 ? signal[k].real() : signal[k].imag(); });
        if (noise.empty()) continue;
        std::ranges::transform(spectrum_noise(signal, format), noise, noise.begin(),
                               [](double own, double others) { return std::max(own, others); });
      }
      if (context.shadows == 0) continue;
      write(sigma.data<double>(), [&](int64_t k, int64_t) { return noise[k]; });
      // An inverse, and Bluestein's method, each divide by the length only at the end.
      const double growth = 4 * static_cast<double>(t.length * (t.inverse ? t.length : 1));
      const bool overflows = std::ranges::any_of(signal, [&](Complex y) {
        return overflows_accumulator(growth * (std::abs(y.real()) + std::abs(y.imag())), format);
      });
      const uint8_t why = (overflows ? kOverflow : 0) |
                          joint_doubts(x, in.first, in.count, in.step) |
                          joint_doubts(x, in.first + in.parts - 1, in.count, in.step);
      write(doubts.data<uint8_t>(), [&](int64_t, int64_t) { return why; });
    }
  });
  return with_rounding(context, with_doubts(Value(x.dtype, lanes), doubts), sigma);
}

void check_signal(const Value& x) {
  if (x.rank() < 2 || (x.shape().back() != 1 && x.shape().back() != 2)) {
    refuse("its signal has the shape {}, but needs a last axis of 1 or 2", describe(x.shape()));
  }
}

Value dft(Call& call) {
  const Value& x = call[0];
  check_signal(x);
  const int64_t named =
      call.opset < 20 ? call.int_attribute("axis", 1) : (call.has(2) ? call.integer(2) : -2);
  Transform t{resolve_axis(named, x.rank()), 0, call.flag("inverse"), call.flag("onesided")};
  if (t.axis == x.rank() - 1) refuse("axis {} holds the real and imaginary parts", named);
  if (t.onesided && x.shape().back() != (t.inverse ? 2 : 1)) {
    refuse("a one-sided {} needs a {} signal", t.inverse ? "inverse" : "transform",
           t.inverse ? "complex" : "real");
  }
  const int64_t given = x.shape()[t.axis];
  t.length = call.has(1) ? call.integer(1) : (t.onesided && t.inverse ? 2 * (given - 1) : given);
  return fourier(call.context, x, t);
}

Value stft(Call& call) {
  // Published speech models leave out the last axis of a real signal.
  const Shape& given = call[0].shape();
  const Value x = given.size() == 2 ? reshape(call[0], {given[0], given[1], 1}) : call[0];
  check_signal(x);
  if (x.rank() != 3) refuse("its signal has the shape {}, but needs 3 axes", describe(x.shape()));
  const int64_t samples = x.shape()[1], parts = x.shape()[2], step = call.integer(1);
  const int64_t length = call.has(3) ? call.integer(3) : (call.has(2) ? call[2].size() : samples);
  if (step < 1 || length < 1 || length > samples) {
    refuse("frames of {} samples, {} apart, do not fit a signal of {}", length, step, samples);
  }
  expect_shape(call, 2, {length});
  const Shape shape{x.shape()[0], 1 + (samples - length) / step, length, parts};
  const Shape strides{samples * parts, std::min(step, samples) * parts, parts, 1};
  Value frames =
      rearrange(x, [&](const Tensor& from) { return strided_copy(from, shape, strides); });
  if (call.has(2)) frames = multiply(call.context, frames, reshape(call[2], {length, 1}));
  return fourier(call.context, frames, {2, length, false, call.flag("onesided", true)});
}

// The spectrogram bins at the corners of the mel triangles, before they are rounded down. The text
// gives no formula: this is that of ONNX's example, whose top edge stays one step short.
std::vector<Coordinate> mel_corners(Call& call, int64_t bands, int64_t length) {
  const std::vector<double> lower = call.doubles(3), upper = call.doubles(4);
  const int64_t rate = call.integer(2);
  if (lower.size() != 1 || upper.size() != 1 || rate < 1 || !(lower[0] >= 0) ||
      !(upper[0] >= lower[0])) {
    refuse("it needs a positive sample rate and two rising frequencies that are not negative");
  }
  const double low = std::log1p(lower[0] / 700), high = std::log1p(upper[0] / 700);
  const double bins_per_hertz = static_cast<double>(length + 1) / static_cast<double>(rate);
  const double unit = std::max(call.context.format(call[3].dtype).accumulator, 0x1p-24);
  std::vector<Coordinate> corners;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double mel = low + (high - low) * static_cast<double>(i) / static_cast<double>(bands + 2);
    const double spread = mel == 0 ? 0 : unit * (1 + mel) * 700 * std::exp(mel);
    corners.push_back({700 * std::expm1(mel) * bins_per_hertz, spread * bins_per_hertz});
  }
  return corners;
}

Value mel_weight_matrix(Call& call) {
  const int64_t bands = call.integer(0), length = call.integer(1);
  if (length < 0 || length > kLongestTransform) refuse("dft_length is {}", length);
  const int64_t bins = length / 2 + 1;
  const Tensor weights = Tensor::zeros(DType::f64, {bins, bands});
  const Tensor doubts = Tensor::zeros(DType::u8, {bands});
  const std::vector<Coordinate> corners = mel_corners(call, bands, length);
  if (!(corners.back().value < static_cast<double>(bins + 1))) {
    refuse("upper_edge_hertz is above half the sample rate");
  }
  for (int64_t band = 0; band < bands; ++band) {
    const auto corner = [&](int64_t which) {
      const Coordinate at = corners[band + which];
      if (std::floor(at.low()) != std::floor(at.high())) doubts.data<uint8_t>()[band] = kChoice;
      return static_cast<int64_t>(at.value);
    };
    const int64_t left = corner(0), peak = corner(1), right = corner(2);
    for (int64_t bin = left; bin <= std::min(right, bins - 1); ++bin) {
      const int64_t foot = bin < peak ? left : right;
      weights.data<double>()[bin * bands + band] =
          bin == peak
              ? 1
              : std::abs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
    }
  }
  const DType dtype = call.dtype_attribute("output_datatype", DType::f32);
  if (!is_float(dtype)) return with_doubts(Value(convert(weights, dtype)), doubts);
  return with_doubts(rounded(call.context, Value(dtype, {weights})), doubts);
}

}  // namespace

void add_signal_kernels(KernelTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("MelWeightMatrix", mel_weight_matrix);
}

}  // namespace ulpine
