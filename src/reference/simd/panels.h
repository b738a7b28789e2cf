#pragma once

#include <cstdint>

// Vector loops that feed and imitate matrix products.
namespace ulpine {

void copy_run(const float* from, float* to, int64_t count);
void copy_run(const float* from, double* to, int64_t count);
void copy_run(const double* from, float* to, int64_t count);
void copy_run(const double* from, double* to, int64_t count);

void fill_run(double value, double* to, int64_t count);

// to[i] = from[offsets[i]], or 0 where the offset is negative.
void gather_run(const float* from, const int32_t* offsets, float* to, int64_t count);
void gather_run(const double* from, const int32_t* offsets, double* to, int64_t count);

// to = from^2, but no less than `least` unless from is 0. Returns the largest square, or NaN.
float square_run(const float* from, float* to, int64_t count, float least);

struct StridedMatrix {
  const double* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Rule::sum_bias. For each element of a[m,k] times b[k,n]: the sigma that stands for how far its
// terms drift, all one way, when added to an accumulator of that unit roundoff. `out` is [m,n].
void summation_drift(StridedMatrix a, StridedMatrix b, int64_t m, int64_t n, int64_t k, double unit,
                     double* out, int64_t out_stride);

}  // namespace ulpine
