#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Which files are programs, and of which framework. Nothing here runs one.
namespace ulpine {

struct Language {
  std::string_view name;                     // as the tracer takes it
  std::string_view package;                  // that a program imports
  std::string_view traced_by;                // the backend whose Python has that package
  std::array<std::string_view, 2> backends;  // that run a program as it is, the default first

  bool runs_on(std::string_view backend) const {
    return backend == backends[0] || backend == backends[1];
  }
};

inline constexpr Language kPyTorch{"PyTorch", "torch", "torch", {"inductor", "torch"}};
inline constexpr Language kJax{"JAX", "jax", "xla", {"xla", "iree"}};
inline constexpr Language kPaddle{"Paddle", "paddle", "paddle", {"paddle"}};
inline constexpr Language kTvmScript{"TVMScript", "tvm", "tvm", {"tvm"}};

// A folder is one only if it is a sample of GraphNet.
bool is_program_file(const std::filesystem::path& path);

// A module or a saved model, which is given its inputs as an ONNX model is.
bool takes_inputs(const std::filesystem::path& program);

// For Python, by what it imports. Of several frameworks, that which `backend` runs comes first.
const Language& language_of(const std::filesystem::path& program, std::string_view backend = {});

// The samples of GraphNet in and below a folder, sorted by path.
std::vector<std::string> find_samples(const std::filesystem::path& folder);

}  // namespace ulpine
