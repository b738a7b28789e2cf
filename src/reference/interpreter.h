#pragma once

#include <span>
#include <string>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

struct Interpretation {
  std::vector<Value> outputs;
  // For each output, "label (Op)" of the first node whose overflow may have reached it, if any.
  std::vector<std::string> overflow_nodes;
  std::vector<std::string> doubt_nodes;  // the same for any doubt
  bool stepped = false;                  // as Context::stepped
  double sampled_bias = 0;               // as Context::sampled_bias
  std::vector<std::string> trusted_nodes;
  // The most elements that were held at once by values with shadows, counted for one lane.
  int64_t peak_noisy_elements = 0;
  int64_t noisy_elements = 0;  // and all that were ever computed
};

// Which operators round.
enum class Rounding : uint8_t {
  everywhere,
  at_outputs,  // only the last before each output, so that the shadows cost next to nothing
  pooled,      // everywhere, but the last before each output, a MatMul, goes through pool_rows()
};

// Runs the reference and context.shadows shadows in lockstep.
Interpretation interpret(const Model& model, std::span<const Data> inputs, Context context,
                         const Fallback& fallback, Rounding rounding);

// Is told of the model's own nodes at any depth, but not of those that ONNX defines an operator by.
// `outermost` is the node of the main graph that is running. It may end the run by throwing.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void before_node(const Node& outermost, const Node& node,
                           std::span<const Value> operands) = 0;
  virtual void before_subgraph(const Node& outermost, const Node& node, const Graph& graph) = 0;
};

// Runs the reference alone, and gives its outputs.
std::vector<Value> run_watched(const Model& model, std::span<const Data> inputs,
                               const Fallback& fallback, Watcher& watcher);

}  // namespace ulpine
