#include "tools/precision/truth/big.h"

#include <mpfr.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>

#include "base/library.h"

namespace ulpine::precision {
namespace {

template <typename Function>
Function* find_function(std::string_view name) {
  thread_local std::map<std::string, void*, std::less<>> known;
  auto found = known.find(name);
  if (found == known.end()) {
    const std::string symbol = fmt::format("mpfr_{}", name);
    found = known.emplace(name, library_function(kLibMpfr, symbol.c_str())).first;
  }
  return reinterpret_cast<Function*>(found->second);
}

#define MPFR(name) find_function<decltype(mpfr_##name)>(#name)

}  // namespace

struct Big::Access {
  static_assert(sizeof(mpfr_t) <= sizeof(header_));

  static mpfr_ptr to(Big& x) { return reinterpret_cast<mpfr_ptr>(x.header_.data()); }
  static mpfr_srcptr of(const Big& x) { return reinterpret_cast<mpfr_srcptr>(x.header_.data()); }
};

Big::Big(double value) {
  mpfr_custom_init_set(Access::to(*this), MPFR_ZERO_KIND, 0, kBits, digits_.data());
  if (std::bit_cast<uint64_t>(value) != 0) MPFR(set_d)(Access::to(*this), value, MPFR_RNDN);
}

Big::Big(const Big& other) { *this = other; }

Big& Big::operator=(const Big& other) {
  if (this == &other) return *this;
  header_ = other.header_;
  digits_ = other.digits_;
  mpfr_custom_move(Access::to(*this), digits_.data());
  return *this;
}

Big Big::pi() {
  Big result;
  MPFR(const_pi)(Access::to(result), MPFR_RNDN);
  return result;
}

Big Big::apply(std::string_view function) const {
  Big result;
  find_function<decltype(mpfr_exp)>(function)(Access::to(result), Access::of(*this), MPFR_RNDN);
  return result;
}

Big Big::apply(std::string_view function, const Big& second) const {
  Big result;
  find_function<decltype(mpfr_add)>(function)(Access::to(result), Access::of(*this),
                                              Access::of(second), MPFR_RNDN);
  return result;
}

double Big::to_double() const {
  const double cut = MPFR(get_d)(Access::of(*this), MPFR_RNDZ);
  if (!std::isnormal(cut) || MPFR(cmp_d)(Access::of(*this), cut) == 0) return cut;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(cut) | 1);
}

bool operator<(const Big& a, const Big& b) {
  return MPFR(less_p)(Big::Access::of(a), Big::Access::of(b)) != 0;
}

}  // namespace ulpine::precision
