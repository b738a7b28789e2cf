#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "base/random.h"
#include "frontends/onnx/model_io.h"
#include "oracle/oracle.h"

namespace ulpine::testing {

inline Model model_of(const std::string& graph) {
  return parse_model("<ir_version: 10, opset_import: [\"\" : 21]>\n" + graph);
}

inline Tensor floats(const std::vector<double>& values, DType dtype = DType::f32) {
  return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
}

inline Tensor random_floats(const Shape& shape, uint64_t seed, double mean = 0,
                            double deviation = 1, DType dtype = DType::f32) {
  Random random(seed);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = mean + deviation * random.normal();
  return Tensor::from_doubles(dtype, shape, values);
}

// Stands for a backend that computes each element in float32.
inline Tensor in_float32(const Tensor& x, const std::function<float(float)>& function) {
  std::vector<double> values = x.to_doubles();
  for (double& value : values) value = function(static_cast<float>(value));
  return Tensor::from_doubles(x.dtype(), x.shape(), values);
}

// A model of one output, its inputs, and what a backend gave.
struct Trial {
  std::string graph;
  std::vector<Data> inputs;
  Tensor got;

  Judgement judge(OracleSettings settings = {}) const {
    const Model model = model_of(graph);
    return Oracle(model, inputs, std::move(settings)).judge(std::vector<Data>{got});
  }
  OutputJudgement output() const { return judge().outputs.at(0); }
  bool wrong(Rules rules = {}) const { return judge({.rules = rules}).verdict == Verdict::wrong; }
};

}  // namespace ulpine::testing
