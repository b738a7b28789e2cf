#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

// Files of several named arrays.
namespace ulpine {

// Read when it is wanted, since only the model knows the type of raw bits. `origin` is for errors.
struct NamedArray {
  std::string name;
  std::function<Tensor(std::string_view origin, DType wanted)> read;
};

// From the bytes of a .npy file.
NamedArray npy_array(std::string name, std::string bytes);

using Bundle = std::vector<NamedArray>;

Bundle read_npz(const std::filesystem::path& path);
Bundle read_safetensors(const std::filesystem::path& path);

// What `polygraphy run` writes for --save-inputs or --save-outputs, as a file or a folder: a bundle
// for each iteration. Of several runners' outputs, it reads those of the one whose name starts with
// `runner`.
std::vector<Bundle> read_polygraphy(const std::filesystem::path& path,
                                    std::string_view runner = {});

}  // namespace ulpine
