#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "ir/graph.h"
#include "tensor/data.h"

// Random valid models. Each follows from the generator's state alone. Any thread may call.
namespace ulpine {

struct GenerateOptions {
  std::vector<std::string> ops;  // of generated_ops(); empty for all
  std::vector<DType> dtypes;     // empty for all. Indices, shapes and conditions keep their own
  int nodes = 10;
  int64_t last_opset = 0;  // 0 for the newest. None is older than the generator's first
  bool one_opset = false;  // all have the last, so that they can be joined
};

struct Generated {
  std::shared_ptr<const Model> model;  // with Graph::types filled in
  // One set; or for dynamic shapes several, small first, with one repeated at the end.
  std::vector<std::vector<Data>> input_sets;
  std::string origin;  // "graph", or a pattern and its changes: "layer-norm: axis, swap"
};

std::span<const std::string> generated_ops();

// Throws InputError if no operator of the options takes any of their types.
Generated generate_graph(Random& random, const GenerateOptions& options);

// A pattern that compilers fuse, after a few changes. Nothing if none fits the options.
std::optional<Generated> generate_near_miss(Random& random, const GenerateOptions& options);

// A layer of real shape and size, often in 16 bits or quantised. `fused`: of com.microsoft.
Generated generate_block(Random& random, bool fused);

// A few nodes of a model of any size, made small and then changed likewise. Its large weights and
// its names are left behind. Nothing if no part gave a valid one.
std::optional<Generated> generate_from_part(const Model& model, Random& random,
                                            const GenerateOptions& options);

// The same kinds of change, to any small model. Nothing if none gave a valid one.
std::optional<Generated> vary(const Generated& base, Random& random,
                              const GenerateOptions& options);

}  // namespace ulpine
