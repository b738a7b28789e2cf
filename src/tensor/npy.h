#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace ulpine {

// Types that .npy cannot name are stored as raw bits, and take their type from `wanted`.
// Otherwise the tensor has the file's type, whatever is wanted. It never refers to the file.
Tensor read_npy(const std::filesystem::path& path, DType wanted = DType::undefined);
// `origin` names the bytes in errors.
Tensor parse_npy(std::string_view bytes, std::string_view origin, DType wanted = DType::undefined);

void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace ulpine
