#include "tools/keep_f32/simulate.h"

#include "ir/walk.h"
#include "reference/interpreter.h"
#include "tools/precision/float_grid.h"

namespace ulpine::precision {
namespace {

bool are_same(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return x && x.bytes() == y.bytes() && x.shape() == y.shape() && x.dtype() == y.dtype();
  });
}

Data stored(const Value& value) {
  const bool computed =
      value.kind == Value::Kind::tensor && value.reference().dtype() == DType::f64;
  return computed && is_measured(value.dtype) ? FloatGrid(value.dtype).narrowed(value.reference())
                                              : to_data(value);
}

}  // namespace

Trace simulate(const Model& model, std::span<const Data> inputs, const Fallback& fallback,
               const Trace& earlier) {
  Trace trace;
  for (size_t i = 0; i < inputs.size(); ++i) trace.values[model.graph.inputs[i].name] = inputs[i];
  for (const auto& [name, value] : model.graph.initializers) trace.values[name] = value;
  for (const Node& node : model.graph.nodes) {
    Model alone{.opsets = model.opsets, .functions = model.functions};
    std::vector<std::string> reads = captured_names(node);
    reads.insert(reads.end(), node.inputs.begin(), node.inputs.end());
    std::string key = node.op;
    for (const std::string& name : node.outputs) {
      key += '\0' + name;
      if (!name.empty()) alone.graph.outputs.push_back({name});
    }
    std::vector<Data> feed;
    std::vector<Tensor>& operands = trace.operands[key];
    for (const std::string& name : reads) {
      if (name.empty()) continue;
      alone.graph.inputs.push_back({name});
      operands.push_back(feed.emplace_back(trace.values.at(name)).tensor);
    }
    if (const auto known = earlier.operands.find(key);
        known != earlier.operands.end() && are_same(known->second, operands)) {
      for (const auto& [name, type] : alone.graph.outputs)
        trace.values[name] = earlier.values.at(name);
      continue;
    }
    alone.graph.nodes = {node};
    const Interpretation run = interpret(alone, feed, {}, fallback, Rounding::everywhere);
    for (size_t i = 0; i < run.outputs.size(); ++i)
      trace.values[alone.graph.outputs[i].name] = stored(run.outputs[i]);
  }
  for (const ValueInfo& output : model.graph.outputs)
    trace.outputs.push_back(trace.values.at(output.name));
  return trace;
}

}  // namespace ulpine::precision
