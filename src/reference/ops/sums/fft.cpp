#include "reference/ops/sums/fft.h"

#include <bit>
#include <numbers>

namespace ulpine {
namespace {

// exp(-2 pi i part / whole)
Complex turn(uint64_t part, uint64_t whole) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole));
}

// Without the standard operator's slow care for infinities.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace

Fft::Fft(int64_t length) {
  const auto n = static_cast<uint64_t>(length);
  const uint64_t padded = std::has_single_bit(n) ? n : std::bit_ceil(2 * n);
  for (uint64_t k = 0; k < padded / 2; ++k) twiddles_.push_back(turn(k, padded));
  if (padded == n) return;
  chirp_spectrum_.resize(padded);
  for (uint64_t k = 0; k < n; ++k) {
    chirp_.push_back(turn(k * k, 2 * n));
    chirp_spectrum_[k] = chirp_spectrum_[(padded - k) % padded] = std::conj(chirp_[k]);
  }
  transform_power_of_two(chirp_spectrum_);
}

void Fft::transform(std::vector<Complex>& signal) const {
  if (chirp_.empty()) return transform_power_of_two(signal);
  const size_t padded = chirp_spectrum_.size();
  for (size_t k = 0; k < chirp_.size(); ++k) signal[k] = times(signal[k], chirp_[k]);
  signal.resize(padded);
  transform_power_of_two(signal);
  for (size_t k = 0; k < padded; ++k) signal[k] = std::conj(times(signal[k], chirp_spectrum_[k]));
  transform_power_of_two(signal);
  signal.resize(chirp_.size());
  for (size_t k = 0; k < chirp_.size(); ++k) {
    signal[k] = times(std::conj(signal[k]), chirp_[k]) / static_cast<double>(padded);
  }
}

void Fft::transform_power_of_two(std::vector<Complex>& signal) const {
  const size_t n = signal.size();
  for (size_t i = 1, reversed = 0; i < n; ++i) {
    reversed ^= n - (n >> (std::countr_zero(i) + 1));
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
  for (size_t half = 1; half < n; half *= 2) {
    const size_t stride = n / (2 * half);
    for (size_t start = 0; start < n; start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex odd = times(signal[start + half + k], twiddles_[k * stride]);
        signal[start + half + k] = signal[start + k] - odd;
        signal[start + k] += odd;
      }
    }
  }
}

}  // namespace ulpine
