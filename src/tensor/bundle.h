#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Files of several named arrays.
namespace ulpine {

// Left as the bytes of a .npy file, since only the model knows the type of raw bits.
struct NamedArray {
  std::string name;
  std::string npy;
};

using Bundle = std::vector<NamedArray>;

Bundle read_npz(const std::filesystem::path& path);

// What `polygraphy run` writes for --save-inputs or --save-outputs: a bundle for each iteration.
// Of several runners' outputs, it reads those of the one whose name starts with `runner`.
std::vector<Bundle> read_polygraphy(const std::filesystem::path& path,
                                    std::string_view runner = {});

}  // namespace ulpine
