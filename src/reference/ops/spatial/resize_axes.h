#pragma once

#include <vector>

#include "reference/engine/call.h"
#include "reference/ops/spatial/interpolation.h"

// The geometry of Resize and Upsample: output sizes, and where each result is read.
namespace ulpine {

enum class Transform : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  tf_half_pixel_for_nn,
  align_corners,
  asymmetric,
  tf_crop_and_resize,
};

struct ResizeAxis {
  Transform transform;
  int64_t input, output;
  // The scale is resized / original: a given factor over 1, or the ratio of two sizes.
  double resized = 1, original = 1;
  double start = 0, end = 1;  // the region, for tf_crop_and_resize
  // What align_corners and tf_crop_and_resize divide by, plus 1: `output`, or that unrounded.
  double length = 0;
  double lone_source = 0;  // where pytorch_half_pixel reads a single result

  double scale() const { return resized / original; }
  bool is_identity() const;
  // Backends work out positions in float32, whatever the type of the image.
  Coordinate source(int64_t position) const;
};

// Upsample and the first Resize have only `mode` and scales.
inline bool is_early_resize(const Call& call) {
  return call.opset < 11 || call.node.op != "Resize";
}

// One for each axis of the image.
std::vector<ResizeAxis> resize_axes(Call& call);

}  // namespace ulpine
