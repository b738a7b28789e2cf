#pragma once

#include <algorithm>

#include "tensor/tensor.h"

namespace ulpine {

// Visits a strided view in row-major order, as runs along its innermost axis.
class StridedWalk {
 public:
  // Axes that continue one another in memory are merged, to make the runs long.
  StridedWalk(const Shape& shape, const Shape& strides) {
    for (size_t i = shape.size(); i-- > 0;) {
      if (shape[i] == 1) continue;
      if (!axes_.empty() && strides[i] == axes_.back().stride * axes_.back().size) {
        axes_.back().size *= shape[i];
      } else {
        axes_.push_back({shape[i], strides[i]});
      }
    }
    if (axes_.empty()) axes_.push_back({1, 1});
  }

  int64_t run_stride() const { return axes_.front().stride; }
  bool one_run() const { return axes_.size() == 1; }

  // Calls visit(position, offset, length) for the runs that make up positions [first, last).
  template <typename Visit>
  void runs(int64_t first, int64_t last, Visit visit) const {
    const Axis& inner = axes_.front();
    int64_t line = first / inner.size;
    for (int64_t along = first % inner.size; first < last; along = 0, ++line) {
      int64_t offset = along * inner.stride;
      int64_t rest = line;
      for (size_t i = 1; i < axes_.size(); rest /= axes_[i++].size) {
        offset += rest % axes_[i].size * axes_[i].stride;
      }
      const int64_t length = std::min(inner.size - along, last - first);
      visit(first, offset, length);
      first += length;
    }
  }

 private:
  struct Axis {
    int64_t size, stride;
  };

  std::vector<Axis> axes_;  // innermost first
};

}  // namespace ulpine
