// Prints the median seconds of one float64 reference pass, after one pass to warm up.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "base/resources.h"
#include "frontends/onnx/model_io.h"
#include "reference/reference.h"
#include "tensor/npy.h"

namespace ulpine {
namespace {

double median_pass_seconds(const Model& model, std::span<const Data> inputs, int repeats) {
  using Clock = std::chrono::steady_clock;
  run_reference(model, inputs);
  std::vector<double> seconds;
  for (int pass = 0; pass < std::max(repeats, 1); ++pass) {
    const auto start = Clock::now();
    run_reference(model, inputs);
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return (seconds[seconds.size() / 2] + seconds[(seconds.size() - 1) / 2]) / 2;
}

}  // namespace
}  // namespace ulpine

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  if (arguments.size() < 4) {
    fmt::print(stderr, "usage: reference_pass THREADS REPEATS MODEL INPUT.npy...\n");
    return 2;
  }
  ulpine::current_resources()->threads = std::stoi(arguments[1]);
  const ulpine::Model model = ulpine::load_model(arguments[3]);
  std::vector<ulpine::Data> inputs;
  for (const char* file : arguments.subspan(4)) inputs.emplace_back(ulpine::read_npy(file));
  fmt::print("{}\n", ulpine::median_pass_seconds(model, inputs, std::stoi(arguments[2])));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
