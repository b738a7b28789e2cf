#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "ir/graph.h"

// IREE's .vmfb files.
namespace ulpine {

// The module that a path is, or that a folder without an ONNX model holds.
std::optional<std::filesystem::path> find_module(const std::filesystem::path& file_or_folder);

// A graph without nodes: the inputs and outputs that the module declares for `function`, or for
// "main" or its only function if that is empty. Modules compiled from ONNX or PyTorch declare none.
std::optional<Graph> declared_signature(std::string_view module, std::string_view function);

}  // namespace ulpine
