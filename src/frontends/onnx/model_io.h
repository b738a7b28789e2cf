#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace ulpine {

// Reads and validates a binary or text model.
// Throws InputError naming the file, or Unsupported for a valid model with types that we lack.
Model load_model(const std::filesystem::path& path);

// The same for ONNX text. `origin` names it in errors.
Model parse_model(std::string_view text, std::string_view origin = "model text");

// Writes binary ONNX atomically, with the weights in a file beside it if they pass 2 GB.
void save_model(const Model& model, const std::filesystem::path& path);

// What save_model would write, unless that is more than about `most` bytes.
std::optional<std::string> model_bytes(const Model& model, size_t most);

std::string model_to_text(const Model& model);

}  // namespace ulpine
