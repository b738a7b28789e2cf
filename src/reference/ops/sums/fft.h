#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace ulpine {

using Complex = std::complex<double>;

// The forward discrete Fourier transform of one length, in time n log n for every n.
class Fft {
 public:
  explicit Fft(int64_t length);

  void transform(std::vector<Complex>& signal) const;

 private:
  void transform_power_of_two(std::vector<Complex>& signal) const;

  std::vector<Complex> twiddles_;
  // For Bluestein's method; empty if the length is a power of two.
  std::vector<Complex> chirp_, chirp_spectrum_;
};

}  // namespace ulpine
