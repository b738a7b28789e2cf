#include "ir/code_packing.h"

#include <bit>

#include "base/error.h"

namespace ulpine {

CodePacking::CodePacking(const Node& node, DType word) {
  if (word != DType::u8 && word != DType::u32) refuse("words must be uint8 or uint32");
  word_bits = info(word).bits;
  const auto* bits = node.find<int64_t>("bits");
  const auto* base = node.find<int64_t>("radix");
  const auto* size = node.find<int64_t>("group_size");
  if (bits != nullptr ? base != nullptr || size != nullptr : base == nullptr || size == nullptr)
    refuse("it needs either bits, or radix and group_size");
  if (bits != nullptr && (*bits < 1 || *bits > 8)) refuse("bits is {}, not 1 to 8", *bits);
  radix = bits != nullptr ? int64_t{1} << *bits : *base;
  group = bits != nullptr ? 1 : *size;
  int64_t numbers = 1;
  bool fits = radix >= 2 && radix <= 256 && group >= 1;
  for (int64_t i = 0; fits && i < group; ++i)
    fits = !__builtin_mul_overflow(numbers, radix, &numbers);
  if (!fits) refuse("it cannot pack groups of {} in base {}", group, radix);
  group_bits = std::bit_width(static_cast<uint64_t>(numbers - 1));
}

int64_t CodePacking::words(int64_t codes) const {
  constexpr int64_t kMostCodes = int64_t{1} << 56;
  if (codes < 0 || codes > kMostCodes) refuse("a row cannot have {} codes", codes);
  return ((codes + group - 1) / group * group_bits + word_bits - 1) / word_bits;
}

}  // namespace ulpine
