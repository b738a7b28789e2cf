#pragma once

#include <string>

#include "backend/pool.h"
#include "base/error.h"
#include "base/files.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"

namespace ulpine {

// The message and hint of the InputError that `call` throws; empty if it throws none.
template <typename Call>
std::string refusal(const Call& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what() + ("\n" + error.hint());
  }
  return "";
}

inline Model model_of(const std::string& graph, int opset = 21) {
  return parse_model(fmt::format(
      R"(<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1]> {})", opset, graph));
}

inline Model negation() { return model_of("g (float[N] x) => (float[N] y) { y = Neg(x) }"); }

inline Tensor floats(const std::vector<double>& values, DType dtype = DType::f32) {
  return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
}

inline Observation run_one(WorkerPool& pool, const std::string& spec, const Model& model,
                           std::vector<Data> inputs, const RunOptions& options = {}) {
  return pool.run(parse_spec(spec), *onnx_subject(model), {&inputs, 1}, options).at(0);
}

inline std::string write_script(const TempDir& folder, const std::string& text) {
  const std::filesystem::path path = folder.path() / "script";
  write_file(path, text);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

}  // namespace ulpine
