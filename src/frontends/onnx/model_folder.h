#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

// A model folder holds model.onnx (or model.onnxtxt) and its data: input_N.npy and output_N.npy
// beside it, or test_data_set_N/{input,output}_K.pb.
namespace ulpine {

// The model in that folder; a path that is no folder is returned as it is.
std::filesystem::path model_file(const std::filesystem::path& file_or_folder);

// The folders that hold one set of values each, in numeric order. None for a plain file.
std::vector<std::filesystem::path> data_sets(const std::filesystem::path& file_or_folder);

// PREFIX_0, PREFIX_1, ... as .npy or .pb. Gaps are refused.
std::vector<std::filesystem::path> numbered_files(const std::filesystem::path& folder,
                                                  std::string_view prefix);

// The outputs stored in one of data_sets(): one for each of the model's, or an InputError.
std::vector<Data> read_stored_outputs(const std::filesystem::path& data_set, const Model& model);

// Writes PREFIX_0, PREFIX_1, ... as write_value() does. `infos` has one entry for each value.
std::vector<std::filesystem::path> write_values(const std::filesystem::path& folder,
                                                std::string_view prefix,
                                                std::span<const Data> values,
                                                std::span<const ValueInfo> infos);

}  // namespace ulpine
