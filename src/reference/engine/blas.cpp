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
#include "base/text.h"
#include "reference/parallel.h"
#include "reference/simd/panels.h"

namespace ulpine {

struct Tiling {
  int64_t rows, columns, depth;
};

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
  return std::min(size, pieces(pieces(size, count), 32) * 32);
}

Tiling choose_tiling(int64_t batches, int64_t m, int64_t n, int64_t k, bool whole_depth) {
  if (whole_depth) return {std::min<int64_t>(m, 64), std::min<int64_t>(n, 32), k};
  // Both panels and the result then stay in the second-level cache.
  constexpr int64_t kRows = 256;
  constexpr int64_t kColumns = 96;
  constexpr int64_t kDepth = 128;
  int64_t down = pieces(m, kRows);
  int64_t across = pieces(n, kColumns);
  // Enough tiles to share out, while each is still worth a task.
  while (batches * down * across < 4 && m / down * (n / across) * k > (1 << 21)) {
    (m / down > n / across ? down : across) *= 2;
  }
  return {piece_size(m, down), piece_size(n, across),
          piece_size(k, std::max<int64_t>(pieces(k, kDepth), 1))};
}

// With AVX-512, OpenBLAS multiplies small matrices without first packing them. Ours are already
// in cache, so that saves a fifth of the time.
int64_t rows_per_call(const Tile& tile, int64_t depth, bool transposed) {
  static const bool skips_packing = [] {
    const std::string core = lowercase(openblas_get_corename());
    return core == "skylakex" || core == "cooperlake" || core == "sapphirerapids";
  }();
  constexpr int64_t kSmallProduct = 1000000;
  constexpr int64_t kKernelRows = 6;
  if (!skips_packing || transposed) return tile.rows;
  return std::max<int64_t>(kSmallProduct / (tile.columns * depth) / kKernelRows, 1) * kKernelRows;
}

template <typename T>
void accumulate(const Tile& tile, int64_t depth, Panel<T> a, Panel<T> b, bool first, Target<T> c) {
  const auto order = [](Panel<T> panel) { return panel.transposed ? CblasTrans : CblasNoTrans; };
  const auto call = [&](auto gemm) {
    const int64_t most = rows_per_call(tile, depth, b.transposed);
    for (int64_t row = 0; row < tile.rows; row += most) {
      gemm(CblasRowMajor, order(a), order(b), std::min(most, tile.rows - row), tile.columns, depth,
           1, a.data + row * (a.transposed ? 1 : a.stride), a.stride, b.data, b.stride,
           first ? 0 : 1, c.data + row * c.stride, c.stride);
    }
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

// A sample of the drift is one row in 8 of one tile in 8, if the product has this many terms.
constexpr int64_t kSampleStep = 8;
constexpr int64_t kTermsWorthSampling = 1 << 22;

// Of the rows from `first` on, `step` apart.
void drift_of_rows(const Tile& tile, int64_t k, Panel<double> a, Panel<double> b, double unit,
                   int64_t first, int64_t step, Target<double> c) {
  StridedMatrix rows = strided(a);
  rows.data += first * rows.row_stride;
  rows.row_stride *= step;
  summation_drift(rows, strided(b), pieces(tile.rows - first, step), tile.columns, k, unit,
                  c.data + first * c.stride, c.stride * step);
}

}  // namespace

template <typename T>
void TiledProduct<T>::run(Arithmetic how) const {
  if (batches == 0 || m == 0 || n == 0) return;
  const Tiling tiling = choose_tiling(batches, m, n, k, how.drift_unit != 0);
  const bool sampled = how.samples_drift && batches * m * n * k >= kTermsWorthSampling;
  const int64_t step = sampled ? kSampleStep : 1;
  const int64_t down = pieces(m, tiling.rows);
  const int64_t across = pieces(n, tiling.columns);
  const int64_t grain = (1 << 19) / (tiling.rows * tiling.columns * (k + 1));
  constexpr DType kType = std::is_same_v<T, double> ? DType::f64 : DType::f32;

  parallel_for(batches * down * across, grain, [&](int64_t first_tile, int64_t last_tile) {
    const Tensor a(kType, {tiling.rows, tiling.depth});
    const Tensor b(kType, {tiling.depth, tiling.columns});
    const Tensor result(kType, {tiling.rows, tiling.columns});

    for (int64_t index = first_tile; index < last_tile; ++index) {
      const int64_t row = index % down * tiling.rows;
      const int64_t column = index / down % across * tiling.columns;
      const Tile tile{index / down / across, row, std::min(tiling.rows, m - row), column,
                      std::min(tiling.columns, n - column)};
      const Target<T> in_place = target(tile);
      const Target<T> c =
          in_place.data != nullptr ? in_place : Target<T>{result.data<T>(), tile.columns};
      if (c.stride > INT32_MAX) throw Unsupported("a matrix has rows of more than 2^31 elements");
      for (int64_t line = 0; (k == 0 || sampled) && line < tile.rows; ++line) {
        std::fill_n(c.data + line * c.stride, tile.columns, T{0});
      }
      // Along diagonals, so that the sample meets all rows and columns alike.
      const int64_t diagonal = index % down + index / down;
      for (int64_t first = 0; diagonal % step == 0 && first < k; first += tiling.depth) {
        const int64_t depth = std::min(tiling.depth, k - first);
        const Panel<T> left_panel = left(tile, first, depth, a.data<T>());
        const Panel<T> right_panel = right(tile, first, depth, b.data<T>());
        if (how.drift_unit == 0) {
          accumulate(tile, depth, left_panel, right_panel, first == 0, c);
        } else if constexpr (std::is_same_v<T, double>) {
          drift_of_rows(tile, k, left_panel, right_panel, how.drift_unit,
                        diagonal / step % std::min(step, tile.rows), step, c);
        }
      }
      if (in_place.data == nullptr) store(tile, c.data);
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
    const Other* from = tensor.data<Other>() + first + row * stride;
    // Weights come from main memory, in runs too short for the processor to foresee.
    constexpr int64_t kAhead = 3;
    for (int64_t at = 0; row + kAhead < rows && at < columns; at += 64 / sizeof(Other)) {
      __builtin_prefetch(from + kAhead * stride + at);
    }
    copy_run(from, scratch + row * columns, columns);
  }
  return {scratch, columns};
}

template struct TiledProduct<float>;
template struct TiledProduct<double>;
template Panel<float> matrix_panel(const Tensor&, int64_t, int64_t, int64_t, int64_t, float*);
template Panel<double> matrix_panel(const Tensor&, int64_t, int64_t, int64_t, int64_t, double*);

}  // namespace ulpine
