#pragma once

#include <filesystem>
#include <string_view>

#include "graph/graph.h"
#include "tensor/data.h"

namespace ulpine {

// A TensorProto, SequenceProto or OptionalProto: the bytes do not say which, so `type` does.
Data read_pb(const std::filesystem::path& path, const Type& type);
void write_pb(const std::filesystem::path& path, const Data& value, const ValueInfo& info);

// A .npy or .pb file. The value is not checked against `type`, which only says how to read it.
Data read_value(const std::filesystem::path& path, const Type& type);

// Writes folder/STEM.npy for a plain tensor, and folder/STEM.pb for a sequence or an optional.
std::filesystem::path write_value(const std::filesystem::path& folder, std::string_view stem,
                                  const Data& value, const ValueInfo& info);

}  // namespace ulpine
