#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

namespace ulpine {

// Types that .npy cannot name take their type from `wanted`, as in restore_narrow_type(). Otherwise
// the tensor has the file's type. It never refers to the file, which must hold one array.
Tensor read_npy(const std::filesystem::path& path, DType wanted = DType::undefined);
// `origin` names the bytes in errors.
Tensor parse_npy(std::string_view bytes, std::string_view origin, DType wanted = DType::undefined);

// The bytes of each array of a file that numpy.save has written to once or more.
std::vector<std::string_view> split_npy(std::string_view bytes, std::string_view origin);

void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace ulpine
