#include "reference/engine/draws.h"

#include <array>

#include "base/random.h"
#include "reference/simd/block.h"

namespace ulpine {
namespace {

struct Table {
  static constexpr size_t kStarts = 8192;

  Table() {
    Random random(0);
    for (size_t i = 0; i < signs[0].size(); ++i) {
      signs[0][i] = static_cast<float>(random.normal());
      signs[1][i] = -signs[0][i];
    }
  }

  std::array<std::array<float, kStarts + Block::kCapacity>, 2> signs;
};

}  // namespace

const float* normal_draws(uint64_t key) {
  static const Table table;
  return table.signs[key >> 63].data() + key % Table::kStarts;
}

}  // namespace ulpine
