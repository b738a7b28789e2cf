#pragma once

#include <initializer_list>
#include <iterator>

#include "base/random.h"
#include "tensor/tensor.h"
#include "tools/generate/type_set.h"

namespace ulpine::generation {

// C++ leaves open the order of a call's arguments and of an operator's operands, so at most one
// of them may draw. The items of a braced list are in order.
class Dice {
 public:
  explicit Dice(Random& random) : random_(&random) {}

  bool chance(double probability) { return random_->uniform() < probability; }
  double uniform() { return random_->uniform(); }
  int64_t between(int64_t low, int64_t high) { return random_->between(low, high); }
  int64_t below(int64_t count) { return between(0, count - 1); }

  template <typename T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }
  template <typename Items>
  auto& pick(Items& items) {
    return items[below(std::ssize(items))];
  }

  Shape permutation(int64_t count);
  // Mostly small, and at times around the width of a vector loop.
  int64_t size();
  // Weighted towards the types that models use. The set must not be empty.
  DType dtype(TypeSet types);

 private:
  Random* random_;
};

}  // namespace ulpine::generation
