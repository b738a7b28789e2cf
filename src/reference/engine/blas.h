#pragma once

#include <cstdint>
#include <functional>

#include "tensor/tensor.h"

namespace ulpine {

// What to compute for each element of a matrix product.
struct Arithmetic {
  DType dtype;  // float64 or float32
  // Other than zero: not the product but its drift (Rule::sum_bias), for this unit roundoff.
  // Float64 only.
  double drift_unit = 0;
  bool samples_drift = false;  // of a large product, only some elements get one, and the rest 0
};

// The part of one product that one task computes.
struct Tile {
  int64_t batch, row, rows, column, columns;
};

template <typename T>
struct Panel {
  const T* data;
  int64_t stride;
  bool transposed = false;
};

template <typename T>
struct Target {
  T* data = nullptr;
  int64_t stride = 0;
};

// `batches` products of [m,k] by [k,n], whose operands are fetched a panel at a time, so that they
// are converted or gathered while in cache. Tiles depend on the sizes alone, never on threads.
template <typename T>
struct TiledProduct {
  // Gives terms [first, first + depth) of the tile's operand, in `scratch` if it needs room.
  using Fetch = std::function<Panel<T>(const Tile&, int64_t first, int64_t depth, T* scratch)>;

  int64_t batches, m, n, k;
  Fetch left, right;
  // Where a tile belongs, if its rows lie evenly spaced there. Other tiles are handed to `store`.
  std::function<Target<T>(const Tile&)> target;
  std::function<void(const Tile&, const T* result)> store;

  void run(Arithmetic how) const;
};

// A panel of a row-major matrix that starts at `first` in a float64 or float32 tensor.
template <typename T>
Panel<T> matrix_panel(const Tensor& tensor, int64_t first, int64_t stride, int64_t rows,
                      int64_t columns, T* scratch);

}  // namespace ulpine
