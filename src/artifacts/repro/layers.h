#pragma once

#include <string_view>

#include "artifacts/repro/python_file.h"
#include "artifacts/repro/tensor_store.h"
#include "artifacts/repro/unit_test.h"

namespace ulpine::repro {

// These define PrologueLayer, SuspectLayer and TestModel, and give their weights to `store`.

// As source in the framework's dialect. Throws Unsupported.
void add_emitted_layers(PythonFile& file, const SplitModel& split, std::string_view framework,
                        TensorStore& store);

// As ONNX files, which `store` keeps.
void add_onnx_layers(PythonFile& file, const SplitModel& split, TensorStore& store);

}  // namespace ulpine::repro
