#pragma once

#include <string>

namespace ulpine {

// A serialised ModelProto, from ONNX's own syntax or from protobuf's text or JSON form.
std::string serialise_text(const std::string& text);

}  // namespace ulpine
