#pragma once

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "frontends/onnx/model_io.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/types.h"
#include "reference/reference.h"
#include "tools/generate/generate.h"

namespace ulpine {

// What is wrong with it, by ONNX's inference and by the reference. Empty if nothing is.
inline std::string fault_of(const Generated& generated) {
  const Graph& graph = generated.model->graph;
  std::string fault;
  const auto compare = [&](const std::string& name, const Data& value, const Type& type) {
    if (value.tensor.dtype() == type.dtype && fits(value.tensor.shape(), type)) return;
    fault = name + " is " + describe(value) + ", not " + describe(type);
  };
  try {
    Model copy = *generated.model;
    if (validate_model(copy)) return "a declared shape is stale";
    for (const auto& [name, type] : graph.outputs) {
      if (!type.shape) return name + " has no shape";
    }
    for (const std::vector<Data>& inputs : generated.input_sets) {
      if (inputs.size() != graph.inputs.size()) return "an input is missing";
      for (size_t i = 0; i < inputs.size(); ++i) {
        compare(graph.inputs[i].name, inputs[i], graph.inputs[i].type);
      }
      run_reference(copy, inputs, {}, [&](const std::string& name, const Data& value) {
        compare(name, value, graph.types.at(name));
      });
    }
  } catch (const std::exception& error) {
    return error.what();
  }
  return generated.input_sets.empty() ? "it has no inputs" : fault;
}

// The model and every element of its inputs.
inline std::string text_of(const Generated& generated) {
  Model model = *generated.model;
  for (const std::vector<Data>& inputs : generated.input_sets) {
    for (const Data& input : inputs) model.graph.initializers.push_back({"input", input.tensor});
  }
  return generated.origin + "\n" + model_to_text(model);
}

inline std::set<DType> dtypes_of(const Generated& generated) {
  std::set<DType> dtypes;
  for (const auto& [name, type] : generated.model->graph.types) dtypes.insert(type.dtype);
  return dtypes;
}

}  // namespace ulpine
