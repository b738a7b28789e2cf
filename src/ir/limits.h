#pragma once

#include <cstdint>

namespace ulpine {

// Protobuf reads 100 nested messages, and each subgraph takes three.
constexpr int kDeepestSubgraph = 30;
constexpr int kDeepestCall = 64;
// Functions that call each other twice grow exponentially.
constexpr int64_t kMostExpandedNodes = 1'000'000;

constexpr int64_t kOldestOpset = 7;  // older models are converted to it
constexpr int64_t kNewestOpset = 29;

}  // namespace ulpine
