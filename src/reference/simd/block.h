#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace ulpine {

// A few hundred doubles, small enough to stay in the first cache, with elementwise operators that
// run on the widest vector unit. Kernels and noise rules are written as formulas over these.
// A number converts to a uniform block, which fits any size. Truth is 1 and falsehood 0.
class Block {
 public:
  static constexpr int kCapacity = 256;
  static constexpr int kPadding = 8;  // loops run on to a multiple of this

  Block(double uniform = 0) { std::fill_n(values_.begin(), kPadding, uniform); }
  Block(const Block& other) { *this = other; }
  Block& operator=(const Block& other) {
    if (this == &other) return *this;
    size_ = other.size_;
    std::copy_n(other.values_.begin(), padded_size(), values_.begin());
    return *this;
  }
  ~Block() = default;

  // After these, the caller fills data()[0, size).
  static Block of_size(int size) {
    Block block;
    block.resize(size);
    return block;
  }
  void resize(int size) {
    size_ = size;
    std::fill_n(values_.begin() + padded_size() - kPadding, kPadding, 1.0);
  }

  bool uniform() const { return size_ == 0; }
  int size() const { return size_; }  // 0 if uniform
  int padded_size() const { return std::max(kPadding, (size_ + kPadding - 1) & -kPadding); }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double operator[](int index) const { return values_[uniform() ? 0 : index]; }

 private:
  alignas(64) std::array<double, kCapacity> values_;
  int size_ = 0;
};

Block load(std::span<const double> from);
Block load(std::span<const float> from);
void store(const Block& block, std::span<double> to);
void store(const Block& block, std::span<float> to);

Block operator+(const Block& a, const Block& b);
Block operator-(const Block& a, const Block& b);
Block operator*(const Block& a, const Block& b);
Block operator/(const Block& a, const Block& b);
Block operator-(const Block& x);
// Both give NaN if either operand is NaN.
Block max(const Block& a, const Block& b);
Block min(const Block& a, const Block& b);

Block operator<(const Block& a, const Block& b);
Block operator<=(const Block& a, const Block& b);
Block operator==(const Block& a, const Block& b);
Block operator!=(const Block& a, const Block& b);
inline Block operator>(const Block& a, const Block& b) { return b < a; }
inline Block operator>=(const Block& a, const Block& b) { return b <= a; }
inline Block operator&(const Block& a, const Block& b) { return a * b; }
inline Block operator|(const Block& a, const Block& b) { return max(a, b); }
inline Block operator!(const Block& x) { return x == 0; }
Block select(const Block& condition, const Block& if_true, const Block& if_false);

Block abs(const Block& x);
Block floor(const Block& x);
Block ceil(const Block& x);
Block trunc(const Block& x);
Block round_even(const Block& x);
Block sign(const Block& x);  // NaN stays NaN
Block is_nan(const Block& x);
Block is_inf(const Block& x);
Block is_finite(const Block& x);
// Whether x has at most `bits` bits after its leading one.
Block fits_mantissa(const Block& x, int bits);

Block sqrt(const Block& x);
Block rough_sqrt(const Block& x);  // to three digits: enough for the size of noise
Block exp(const Block& x);
Block expm1(const Block& x);
Block log(const Block& x);
Block log1p(const Block& x);
Block tanh(const Block& x);
Block erf(const Block& x);

// For functions that have no vector form.
Block each(const Block& x, double (*function)(double));
Block each(const Block& a, const Block& b, double (*function)(double, double));

// Whether any element is other than zero.
bool any(const Block& x);
// `total` needs a block that is not uniform. `largest` gives NaN if there is one.
double total(const Block& x);
double largest(const Block& x);

// a - b, but 0 where both are the same infinity or both are NaN.
Block deviation(const Block& a, const Block& b);
// sum += deviation(a, b)^2
void add_squared_deviation(Block& sum, const Block& a, const Block& b);
// to = from + own * draws + shared * shared_draw. `draws` is readable up to the padded size.
void add_draws(const double* from, std::span<double> to, const Block& own, const float* draws,
               const Block& shared, double shared_draw);

}  // namespace ulpine
