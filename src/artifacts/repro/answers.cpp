#include "artifacts/repro/answers.h"

#include <algorithm>
#include <cmath>

#include "tensor/float_format.h"

namespace ulpine::repro {
namespace {

// An answer that is too large for its type must not be taken for infinity.
Tensor finite_centre(const Acceptance::Part& part) {
  if (!part.may_overflow || !is_float(part.dtype)) return part.centre;
  const double largest = float_format(part.dtype).largest;
  std::vector<double> values = part.centre.to_doubles();
  for (int64_t i = 0; i < part.centre.size(); ++i) {
    if (part.may_overflow.integer_at(i) == 0 || !std::isfinite(values[i])) continue;
    values[i] = std::clamp(values[i], -largest, largest);
  }
  return Tensor::from_doubles(DType::f64, part.centre.shape(), values);
}

// The centre is rounded to its type, and the ends of the band stay where they were.
Answer answer_of(const Acceptance::Part& part) {
  const Shape& shape = part.centre.shape();
  Answer answer{convert(finite_centre(part), part.dtype), Tensor(DType::f64, shape),
                Tensor(DType::f64, shape), part.may_overflow};
  for (int64_t i = 0; i < part.centre.size(); ++i) {
    const double moved =
        is_float(part.dtype) ? answer.expected.double_at(i) - part.centre.double_at(i) : 0;
    const double shift = std::isfinite(moved) ? moved : 0;
    answer.below.data<double>()[i] = part.margin.data<double>()[i] + shift;
    answer.above.data<double>()[i] = part.margin.data<double>()[i] - shift;
  }
  return answer;
}

}  // namespace

std::vector<OutputAnswer> answers_for(std::span<const Acceptance> accepted) {
  std::vector<OutputAnswer> outputs;
  for (const Acceptance& output : accepted) {
    outputs.push_back({output.kind});
    for (const auto& part : output.parts) outputs.back().parts.push_back(answer_of(part));
  }
  return outputs;
}

}  // namespace ulpine::repro
