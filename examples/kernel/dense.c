// A dense layer for docs/guides/kernel.md. Its fault: the sum is cut to bfloat16 after each term.
#include <stdint.h>
#include <string.h>

static float cut(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  bits &= 0xffff0000;
  memcpy(&x, &bits, sizeof x);
  return x;
}

void dense(const float* x, const float* w, const float* b, float* y, int rows, int in, int out) {
  for (int row = 0; row < rows; ++row) {
    for (int o = 0; o < out; ++o) {
      float sum = b[o];
      for (int i = 0; i < in; ++i) sum = cut(sum + x[row * in + i] * w[o * in + i]);
      y[row * out + o] = sum;
    }
  }
}
