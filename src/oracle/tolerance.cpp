#include "oracle/tolerance.h"

#include "oracle/assess.h"
#include "reference/engine/blocks.h"

namespace ulpine {

Judgement judge_by_tolerance(std::span<const ValueInfo> outputs, std::span<const Data> got,
                             std::span<const Data> expected, Tolerance tolerance) {
  Judgement judgement;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Band band = band_around(expected[i]);
    for (Band::Part& part : band.parts) {
      if (!is_float(part.dtype)) continue;
      part.sigma = tabulate(part.centre.shape(), [&](int64_t first, int count) {
        const Block size = abs(read_block(part.centre, first, count));
        return select(is_finite(size), tolerance.atol + tolerance.rtol * size, 0);
      });
    }
    judgement.outputs.push_back(
        assess(outputs[i].name, band, got[i], {.limit = 1, .wide_bands_decide = true}));
  }
  judgement.verdict = gravest(judgement.outputs);
  return judgement;
}

}  // namespace ulpine
