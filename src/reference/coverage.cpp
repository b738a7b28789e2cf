#include "reference/coverage.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/operator_table.h"
#include "ir/slice.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "reference/interpreter.h"

namespace ulpine {
namespace {

// Starting a node takes about as long as reading this many elements.
constexpr int64_t kWorkOfANode = 1000;
// A loop would otherwise add its counter's every value.
constexpr size_t kMostThresholds = 24;

bool is_loop(const Node& node) { return is_any_op(node, {"Loop", "Scan"}); }

void count_elements(const Value& value, Census& census) {
  for (const Value& item : value.items) count_elements(item, census);
  if (value.kind != Value::Kind::tensor) return;
  census.elements += value.size();
  for (const double element : value.reference().to_doubles()) {
    census.nan += std::isnan(element) ? 1 : 0;
    census.finite += std::isfinite(element) ? 1 : 0;
  }
}

// Only what the reference has computed is float64, so this passes over the weights.
int64_t count_computed_nan(const Tensor& tensor) {
  if (tensor.dtype() != DType::f64) return 0;
  return std::ranges::count_if(std::span(tensor.data<double>(), tensor.size()),
                               [](double value) { return std::isnan(value); });
}

// A Where on one element is how exporters write a branch. On shapes it is mere arithmetic.
std::set<const Node*> switches_of(const Model& model) {
  std::set<const Node*> switches;
  std::optional<Dataflow> dataflow;
  for (const Node& node : model.graph.nodes) {
    const auto type =
        is_op(node, "Where") ? model.graph.types.find(node.inputs.at(0)) : model.graph.types.end();
    if (type == model.graph.types.end()) continue;
    const std::optional<Shape> shape = static_shape(type->second);
    if (!shape || element_count(*shape) != 1) continue;
    if (!dataflow) dataflow.emplace(model);
    if (!dataflow->is_fixed(node.inputs[0])) switches.insert(&node);
  }
  return switches;
}

class Recorder final : public Watcher {
 public:
  Recorder(const Model& model, Coverage& coverage, int64_t most_work)
      : coverage_(coverage), most_work_(most_work), switches_(switches_of(model)) {}

  void before_node(const Node& outermost, const Node& node,
                   std::span<const Value> operands) override {
    coverage_.work += kWorkOfANode;
    for (const Value& operand : operands) {
      if (operand.kind != Value::Kind::tensor) continue;
      coverage_.work += operand.size();
      coverage_.nan_operands += count_computed_nan(operand.reference());
      if (operand.size() == 1 && is_kind(node, OpKind::comparison))
        add_threshold(operand.reference().double_at(0));
    }
    if (coverage_.work > most_work_) refuse("these inputs take too long");
    if (is_op(node, "If")) {
      route("the then_branch", outermost, node);
      route("the else_branch", outermost, node);
    } else if (is_loop(node)) {
      route("the body", outermost, node);
      turns_[&node] = 0;
    } else if (switches_.contains(&node)) {
      const bool holds = operands[0].reference().integer_at(0) != 0;
      route("the true side", outermost, node).taken = holds;
      route("the false side", outermost, node).taken = !holds;
    }
  }

  void before_subgraph(const Node& outermost, const Node& node, const Graph& graph) override {
    if (is_op(node, "If")) {
      const bool then = node.find<std::shared_ptr<const Graph>>("then_branch")->get() == &graph;
      route(then ? "the then_branch" : "the else_branch", outermost, node).taken = true;
    } else if (is_loop(node) && ++turns_[&node] <= 2) {
      route("the body", outermost, node).taken = true;
      route("a second turn", outermost, node).taken |= turns_[&node] == 2;
    }
  }

 private:
  Route& route(std::string_view part, const Node& outermost, const Node& node) {
    const bool nested = &outermost != &node;
    std::string phrase = fmt::format("{} of {}", part, describe(node));
    if (nested) phrase += " in " + describe(outermost);
    return coverage_.routes.try_emplace(std::move(phrase), Route{&outermost, nested}).first->second;
  }

  void add_threshold(double value) {
    if (std::isfinite(value) && coverage_.thresholds.size() < kMostThresholds) {
      coverage_.thresholds.insert(value);
    }
  }

  Coverage& coverage_;
  int64_t most_work_;
  std::set<const Node*> switches_;
  std::unordered_map<const Node*, int64_t> turns_;
};

}  // namespace

bool has_routes(const Model& model) {
  return !switches_of(model).empty() ||
         std::ranges::any_of(model.graph.nodes, [&](const Node& node) {
           return is_kind(node, OpKind::control) || is_local_function(node, model.functions.get());
         });
}

Coverage measure_coverage(const Model& model, std::span<const Data> inputs,
                          const Fallback& fallback, int64_t most_work) {
  Coverage coverage;
  Recorder recorder(model, coverage, most_work);
  try {
    for (const Value& output : run_watched(model, inputs, fallback, recorder)) {
      count_elements(output, coverage.outputs.emplace_back());
    }
    coverage.finished = true;
  } catch (const InputError&) {
    coverage.refused = true;
  } catch (const Unsupported&) {
    return coverage;
  }
  return coverage;
}

}  // namespace ulpine
