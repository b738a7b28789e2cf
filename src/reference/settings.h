#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// Computes a node that the reference lacks, once for each set of inputs, in the declared types.
// An operand that the node leaves out is `none`. Throws Unsupported if it cannot either.
using Fallback = std::function<std::vector<std::vector<Data>>(
    const Node& node, const Opsets& opsets, std::span<const std::vector<Data>> input_sets)>;

// What a backend was allowed to do with the model's float32 tensors.
enum class Precision : uint8_t { declared, tf32, f16, bf16 };

// Whose documented accuracy applies. A later one allows more.
enum class Platform : uint8_t { cpu, cuda, opencl, vulkan, webgpu };

// Ways to compute that backends are known to take, and that err more than the direct one.
enum KnownMethod : uint8_t {
  kSkippedCast = 1,          // to 16 bits
  kAbsoluteTail = 2,         // a function's error does not shrink with its value
  kLostNan = 4,              // in Max, Relu and their kin
  kIndirectConvolution = 8,  // Winograd or FFT
  kScaledSoftmax = 16,       // through exp2 or logsumexp
  kTensorCores = 32,         // float32 products as three in TF32, whose sums are truncated
  kFlushedFloat16 = 64,      // its subnormals, as shaders and OpenCL may
  kApproximateRoot = 128,    // from an estimate of 1/sqrt(x), so that no root is exact
};
// Most backends take these. The others would blunt the band, and are tried only before an alarm.
constexpr uint8_t kUsualMethods = kSkippedCast | kAbsoluteTail | kLostNan;

// What a correct backend may do, beyond rounding in the model's own types.
struct Leeway {
  Precision precision = Precision::declared;
  bool narrow_accumulators = false;  // 16-bit kernels may also sum in 16 bits
  uint8_t methods = kUsualMethods;   // none for --strict
  Platform platform = Platform::cpu;

  bool allows(KnownMethod method) const { return (methods & method) != 0; }
  bool is_strict() const { return methods == 0; }
};

}  // namespace ulpine
