#include "tools/generate/dice.h"

#include <bit>
#include <numeric>
#include <utility>

namespace ulpine::generation {
namespace {

int64_t weight_of(DType dtype) {
  if (dtype == DType::f32) return 40;
  if (has(kUsual, dtype)) return 8;
  return has(kBytes | kBool, dtype) ? 4 : 1;
}

DType first_of(TypeSet types) { return static_cast<DType>(std::countr_zero(types)); }

}  // namespace

Shape Dice::permutation(int64_t count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  return order;
}

int64_t Dice::size() {
  return chance(0.08) ? one_of({7, 9, 12, 16, 17, 32, 33}) : one_of({1, 2, 2, 3, 3, 4, 4, 5, 6, 8});
}

DType Dice::dtype(TypeSet types) {
  int64_t total = 0;
  for (TypeSet rest = types; rest != 0; rest &= rest - 1) total += weight_of(first_of(rest));
  for (int64_t draw = below(total);; types &= types - 1) {
    draw -= weight_of(first_of(types));
    if (draw < 0) return first_of(types);
  }
}

}  // namespace ulpine::generation
