#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace ulpine::precision {

// A float of 512 bits, computed by MPFR. Throws Unsupported if that library is missing.
class Big {
 public:
  Big(double value = 0);
  Big(const Big& other);
  Big& operator=(const Big& other);
  ~Big() = default;

  static Big pi();

  // MPFR's function of that name, without its prefix: "exp", "pow".
  Big apply(std::string_view function) const;
  Big apply(std::string_view function, const Big& second) const;

  // Rounded to odd, so that rounding it again to a narrower type is as good as rounding once.
  double to_double() const;

  Big operator-() const { return apply("neg"); }
  friend Big operator+(const Big& a, const Big& b) { return a.apply("add", b); }
  friend Big operator-(const Big& a, const Big& b) { return a.apply("sub", b); }
  friend Big operator*(const Big& a, const Big& b) { return a.apply("mul", b); }
  friend Big operator/(const Big& a, const Big& b) { return a.apply("div", b); }
  friend bool operator<(const Big& a, const Big& b);

 private:
  struct Access;
  static constexpr size_t kBits = 512;

  // MPFR's header, and the digits that it points to.
  alignas(8) std::array<std::byte, 32> header_;
  alignas(8) std::array<std::byte, kBits / 8> digits_;
};

inline Big exp(const Big& x) { return x.apply("exp"); }
inline Big log(const Big& x) { return x.apply("log"); }
inline Big sqrt(const Big& x) { return x.apply("sqrt"); }
inline Big abs(const Big& x) { return x.apply("abs"); }
inline Big max(const Big& a, const Big& b) { return a < b ? b : a; }
inline Big min(const Big& a, const Big& b) { return b < a ? b : a; }

}  // namespace ulpine::precision
