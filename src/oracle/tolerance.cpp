#include "oracle/tolerance.h"

#include <algorithm>
#include <cmath>

#include "oracle/comparison.h"
#include "reference/engine/blocks.h"
#include "tensor/float_format.h"

namespace ulpine {
namespace {

// At level -5, rtol is ten to the minus this.
double digits_of(DType dtype) {
  switch (dtype) {
    case DType::f64: return 7;
    case DType::f32: return 5.886;
    case DType::f16: return 3;
    case DType::bf16: return 1.796;
    default:
      // GraphNet has no narrower types. They get what float16 does: one step of the type.
      return std::max(float_format(dtype).mantissa_bits, 1) * std::log10(2);
  }
}

Band band_within(const Data& expected, const Tolerance& tolerance) {
  Band band = band_around(expected);
  for (Band::Part& part : band.parts) {
    if (!is_float(part.dtype)) continue;
    const Tolerance own = tolerance_for(part.dtype, tolerance);
    part.sigma = tabulate(part.centre.shape(), [&](int64_t first, int count) {
      const Block size = abs(read_block(part.centre, first, count));
      return select(is_finite(size), own.atol + own.rtol * size, 0);
    });
  }
  return band;
}

}  // namespace

Tolerance tolerance_for(DType dtype, const Tolerance& tolerance) {
  if (!tolerance.level) return tolerance;
  const double rtol = std::pow(10, digits_of(dtype) * *tolerance.level / 5);
  return {.atol = dtype == DType::f64 ? rtol : std::pow(10, *tolerance.level), .rtol = rtol};
}

Judgement judge_by_tolerance(std::span<const ValueInfo> outputs, std::span<const Data> got,
                             std::span<const Data> expected, Tolerance tolerance) {
  Judgement judgement;
  for (size_t i = 0; i < outputs.size(); ++i) {
    judgement.outputs.push_back(compare_with_band(outputs[i].name,
                                                  band_within(expected[i], tolerance), got[i],
                                                  {.limit = 1, .wide_bands_decide = true}));
  }
  judgement.verdict = gravest(judgement.outputs);
  return judgement;
}

Acceptance accepted_by_tolerance(const Data& expected, const Tolerance& tolerance) {
  Acceptance output{expected.kind};
  for (const Band::Part& part : band_within(expected, tolerance).parts) {
    output.parts.push_back(
        {part.dtype, part.centre,
         part.sigma ? part.sigma : Tensor::zeros(DType::f64, part.centre.shape())});
  }
  return output;
}

}  // namespace ulpine
