#include "reference/engine/blas.h"

#include <cblas.h>
#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <type_traits>

#include "base/error.h"
#include "reference/parallel.h"
#include "reference/simd/panels.h"

namespace ulpine {
namespace {

// OpenBLAS starts spinning threads from its constructor, and our tiles use none of them. It reads
// the variable only there; main() gets back what the user set, for the workers.
constexpr const char* kThreadsVariable = "OPENBLAS_NUM_THREADS";
char* users_threads = nullptr;

[[gnu::constructor(101)]] void hide_cores_from_openblas() {
  users_threads = std::getenv(kThreadsVariable);
  setenv(kThreadsVariable, "1", 1);
}

[[gnu::constructor]] void restore_environment() {
  openblas_set_num_threads(1);
  if (users_threads != nullptr) {
    setenv(kThreadsVariable, users_threads, 1);
  } else {
    unsetenv(kThreadsVariable);
  }
}

// Float32 products carry only noise, where subnormals mean nothing and cost a hundredfold.
class FlushSubnormals {
#if defined(__SSE2__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushBits); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushBits = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

int64_t pieces(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }

// The size that cuts `size` into that many near-equal pieces, in whole vectors.
int64_t piece_size(int64_t size, int64_t count) {
  if (size == 0) return 0;
  return std::min(size, pieces(pieces(size, count), 16) * 16);
}

struct Tiling {
  int64_t rows, columns, depth;
};

Tiling choose_tiling(int64_t batches, int64_t m, int64_t n, int64_t k, bool whole_depth) {
  if (whole_depth) return {std::min<int64_t>(m, 64), std::min<int64_t>(n, 32), k};
  int64_t down = pieces(m, 256);
  int64_t across = pieces(n, 384);
  // Enough tiles to share out, while each is still worth a task.
  while (batches * down * across < 4 && m / down * (n / across) * k > (1 << 21)) {
    (m / down > n / across ? down : across) *= 2;
  }
  return {piece_size(m, down), piece_size(n, across),
          piece_size(k, std::max<int64_t>(pieces(k, 256), 1))};
}

template <typename T>
void accumulate(const Tile& tile, int64_t depth, Panel<T> a, Panel<T> b, bool first, T* c) {
  const auto order = [](Panel<T> panel) { return panel.transposed ? CblasTrans : CblasNoTrans; };
  const auto call = [&](auto gemm) {
    gemm(CblasRowMajor, order(a), order(b), tile.rows, tile.columns, depth, 1, a.data, a.stride,
         b.data, b.stride, first ? 0 : 1, c, tile.columns);
  };
  if constexpr (std::is_same_v<T, double>) {
    call(cblas_dgemm);
  } else {
    [[maybe_unused]] const FlushSubnormals flush;
    call(cblas_sgemm);
  }
}

StridedMatrix strided(Panel<double> panel) {
  return {panel.data, panel.transposed ? 1 : panel.stride, panel.transposed ? panel.stride : 1};
}

}  // namespace

template <typename T>
void TiledProduct<T>::run(double drift_unit) const {
  if (batches == 0 || m == 0 || n == 0) return;
  const Tiling tiling = choose_tiling(batches, m, n, k, drift_unit != 0);
  const int64_t down = pieces(m, tiling.rows);
  const int64_t across = pieces(n, tiling.columns);
  const int64_t grain = (1 << 19) / (tiling.rows * tiling.columns * (k + 1));
  constexpr DType kType = std::is_same_v<T, double> ? DType::f64 : DType::f32;

  parallel_for(batches * down * across, grain, [&](int64_t first_tile, int64_t last_tile) {
    const Tensor a(kType, {tiling.rows, tiling.depth});
    const Tensor b(kType, {tiling.depth, tiling.columns});
    const Tensor result(kType, {tiling.rows, tiling.columns});
    T* c = result.data<T>();
    if (k == 0) std::fill_n(c, result.size(), T{0});
    for (int64_t index = first_tile; index < last_tile; ++index) {
      const int64_t row = index % down * tiling.rows;
      const int64_t column = index / down % across * tiling.columns;
      const Tile tile{index / down / across, row, std::min(tiling.rows, m - row), column,
                      std::min(tiling.columns, n - column)};
      for (int64_t first = 0; first < k; first += tiling.depth) {
        const int64_t depth = std::min(tiling.depth, k - first);
        const Panel<T> left_panel = left(tile, first, depth, a.data<T>());
        const Panel<T> right_panel = right(tile, first, depth, b.data<T>());
        if (drift_unit == 0) {
          accumulate(tile, depth, left_panel, right_panel, first == 0, c);
        } else if constexpr (std::is_same_v<T, double>) {
          summation_drift(strided(left_panel), strided(right_panel), tile.rows, tile.columns, k,
                          drift_unit, c);
        }
      }
      store(tile, c);
    }
  });
}

template <typename T>
Panel<T> matrix_panel(const Tensor& tensor, int64_t first, int64_t stride, int64_t rows,
                      int64_t columns, T* scratch) {
  using Other = std::conditional_t<std::is_same_v<T, double>, float, double>;
  if (stride > INT32_MAX) throw Unsupported("a matrix has rows of more than 2^31 elements");
  if (size_of(tensor.dtype()) == sizeof(T)) return {tensor.data<T>() + first, stride};
  for (int64_t row = 0; row < rows; ++row) {
    copy_run(tensor.data<Other>() + first + row * stride, scratch + row * columns, columns);
  }
  return {scratch, columns};
}

template struct TiledProduct<float>;
template struct TiledProduct<double>;
template Panel<float> matrix_panel(const Tensor&, int64_t, int64_t, int64_t, int64_t, float*);
template Panel<double> matrix_panel(const Tensor&, int64_t, int64_t, int64_t, int64_t, double*);

}  // namespace ulpine
