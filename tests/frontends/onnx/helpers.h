#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"
#include "frontends/onnx/model_io.h"

namespace ulpine {

using testing::ElementsAre;
using testing::HasSubstr;

inline std::string with_header(const std::string& graph, int opset = 21) {
  return fmt::format("<ir_version: 10, opset_import: [\"\" : {}, \"local\" : 1]>\n{}", opset,
                     graph);
}

inline Model model_of(const std::string& graph, int opset = 21) {
  return parse_model(with_header(graph, opset));
}

// The message and hint of the InputError that `action` throws.
template <typename Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return fmt::format("{}\n{}", error.what(), error.hint());
  }
  return "accepted";
}

}  // namespace ulpine
