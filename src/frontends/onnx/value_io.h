#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// A TensorProto, SequenceProto or OptionalProto: the bytes do not say which, so `type` does.
Data read_pb(const std::filesystem::path& path, const Type& type);
void write_pb(const std::filesystem::path& path, const Data& value, const ValueInfo& info);

// The first of `infos`, from `first` on, whose name the file holds. Only a .pb file holds one.
std::optional<size_t> place_named_in(const std::filesystem::path& path,
                                     std::span<const ValueInfo> infos, size_t first = 0);

// One path for each of `infos`, which are no fewer than `files`. Names win over places: the files
// without a known name fill the rest in order, and what is still left is empty.
std::vector<std::filesystem::path> arrange_by_name(std::span<const std::filesystem::path> files,
                                                   std::span<const ValueInfo> infos);

// A .npy or .pb file. The value is not checked against `type`, which only says how to read it.
Data read_value(const std::filesystem::path& path, const Type& type);

// Writes folder/STEM.npy for a plain tensor, and folder/STEM.pb for a sequence or an optional.
std::filesystem::path write_value(const std::filesystem::path& folder, std::string_view stem,
                                  const Data& value, const ValueInfo& info);

}  // namespace ulpine
