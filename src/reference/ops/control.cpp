// Operators that run subgraphs.

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "ir/operator_table.h"
#include "ir/types.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/movement/slicing.h"

namespace ulpine {
namespace {

const Graph& subgraph(const Call& call, std::string_view name) {
  return *call.required<std::shared_ptr<const Graph>>(name);
}

void require_arity(const Graph& body, size_t inputs, size_t least_outputs) {
  if (body.inputs.size() != inputs) {
    refuse("its subgraph has {} inputs, not {}", body.inputs.size(), inputs);
  }
  if (body.outputs.size() < least_outputs) {
    refuse("its subgraph has {} outputs, not {}", body.outputs.size(), least_outputs);
  }
}

void require_iterations(const Context& context, int64_t more) {
  if (more <= kMostIterations - context.iterations) return;
  throw InputError(
      fmt::format("the model's loops pass the limit of {} iterations", kMostIterations),
      "check that the loop ends for these inputs, or give it a smaller trip count");
}

Values iterate(Call& call, const Graph& body, Values inputs) {
  require_iterations(call.context, 1);
  ++call.context.iterations;
  return call.run(body, std::move(inputs));
}

Value tensor_from_body(Value value) {
  if (value.kind != Value::Kind::tensor) refuse("its subgraph gives no tensor where one is needed");
  return value;
}

bool holds(Call& call, const Value& condition) {
  if (condition.kind != Value::Kind::tensor || condition.size() != 1) {
    refuse("its condition must be one element");
  }
  if (selection_doubts(condition)) call.path_uncertain = true;
  return condition.reference().integer_at(0) != 0;
}

Value scalar(DType dtype, int64_t value) {
  return Value(Tensor::from_integers(dtype, {}, {&value, 1}));
}

// What a body gave for one of its outputs, in each iteration. They are joined as they come, since
// a small value takes far more memory than its elements, and no limit counts that.
class Steps {
 public:
  bool empty() const { return joined_.empty() && latest_.empty(); }

  void push_back(Value step) {
    constexpr size_t kJoinedAtOnce = 256;
    if (empty()) shape_ = step.shape();
    if (step.shape() != shape_)
      refuse("the shapes {} and {} cannot be stacked", describe(shape_), describe(step.shape()));
    latest_.push_back(std::move(step));
    if (latest_.size() == kJoinedAtOnce) join();
  }

  // Along a new first axis.
  Value all() {
    if (!latest_.empty()) join();
    return concat(std::exchange(joined_, {}), 0);
  }

 private:
  void join() { joined_.push_back(stack(std::exchange(latest_, {}), 0)); }

  Shape shape_;
  Values joined_;
  Values latest_;
};

// After no iterations, only the output's declared type can tell the shape.
Value collect(Steps& steps, const Type& declared, int64_t axis = 0, bool reversed = false) {
  if (!steps.empty()) {
    Value all = steps.all();
    if (reversed) all = slice(all, 0, all.shape()[0] - 1, all.shape()[0], -1);
    Shape order = axis_range(1, all.rank());
    order.insert(order.begin() + resolve_axis(axis, all.rank()), 0);
    return transpose(all, order);
  }
  Shape shape;
  for (const Dim& dim : declared.shape.value_or(std::vector<Dim>())) {
    shape.push_back(std::max<int64_t>(dim.size, 0));
  }
  shape.insert(shape.begin() + (declared.shape ? resolve_axis(axis, std::ssize(shape) + 1) : 0), 0);
  Value empty(Tensor(declared.dtype == DType::undefined ? DType::f32 : declared.dtype, shape));
  empty.path_uncertain = !static_shape(declared);
  return empty;
}

// Moves the outputs that follow the first `kept` to their lists.
template <typename List>
void set_aside(Values& outputs, size_t kept, std::vector<List>& lists) {
  for (size_t i = 0; i < lists.size(); ++i) {
    lists[i].push_back(tensor_from_body(std::move(outputs[kept + i])));
  }
  outputs.resize(kept);
}

Values if_node(Call& call) {
  const Graph& branch = subgraph(call, holds(call, call[0]) ? "then_branch" : "else_branch");
  require_arity(branch, 0, call.node.outputs.size());
  return call.run(branch, {});
}

// A Loop's body may declare its counter and its condition with rank 1, as old exporters did.
Value at_declared_rank(const Value& x, const Type& declared) {
  if (!declared.shape || x.kind != Value::Kind::tensor || x.size() != 1) return x;
  return reshape(x, Shape(declared.shape->size(), 1));
}

// Whether the body's condition is the same in each turn: the one it got, or a value from outside.
bool keeps_condition(const Graph& body) {
  std::string_view name = body.outputs.front().name;
  for (const Node& node : body.nodes | std::views::reverse) {
    if (std::ranges::count(node.outputs, name) == 0) continue;
    if (!is_op(node, "Identity")) return is_op(node, "Constant");
    name = node.inputs.front();
  }
  return name == body.inputs[1].name ||
         std::ranges::count(body.inputs, name, &ValueInfo::name) == 0;
}

Values loop(Call& call) {
  const Graph& body = subgraph(call, "body");
  Values state{call.has(1) ? call[1] : scalar(DType::boolean, 1)};
  if (call.inputs.size() > 2) state.insert(state.end(), call.inputs.begin() + 2, call.inputs.end());
  const size_t kept = state.size();
  require_arity(body, 1 + kept, kept);

  const int64_t trips = call.has(0) ? call.integer(0) : std::numeric_limits<int64_t>::max();
  const bool only_counts = call.has(0) && !call.has(1);
  if (only_counts) require_iterations(call.context, trips);
  // With neither operand the specification never stops, but backends heed the body's condition.
  if (!call.has(0) && !call.has(1)) call.path_uncertain = true;

  std::vector<Steps> scanned(body.outputs.size() - kept);
  // The text has a loop that only counts ignore the body's condition. ONNX's reference heeds it.
  const auto ignores_condition = [&] {
    const Value& condition = state.front();
    const bool surely_true = condition.kind == Value::Kind::tensor && condition.size() == 1 &&
                             !selection_doubts(condition) &&
                             condition.reference().integer_at(0) != 0;
    return only_counts &&
           (surely_true || ask(call, "the body's condition is", {"ignored", "heeded"}) == 0);
  };
  for (int64_t i = 0; i < trips && (ignores_condition() || holds(call, state.front())); ++i) {
    if (i == 1 && keeps_condition(body)) require_iterations(call.context, trips - 1);
    state.front() = at_declared_rank(state.front(), body.inputs[1].type);
    state.insert(state.begin(), at_declared_rank(scalar(DType::i64, i), body.inputs[0].type));
    state = iterate(call, body, std::move(state));
    set_aside(state, kept, scanned);
  }
  state.erase(state.begin());
  for (size_t i = 0; i < scanned.size(); ++i) {
    state.push_back(collect(scanned[i], body.outputs[kept + i].type));
  }
  return state;
}

struct ScanPlan {
  const Graph& body;
  size_t states, inputs, outputs;
  std::vector<int64_t> input_axes, input_reversed, output_axes, output_reversed;
};

ScanPlan plan_scan(const Call& call, size_t operands) {
  const Graph& body = subgraph(call, "body");
  const int64_t inputs = call.required<int64_t>("num_scan_inputs");
  if (inputs < 1 || static_cast<size_t>(inputs) > operands) {
    refuse("it cannot scan {} of {} operands", inputs, operands);
  }
  const size_t states = operands - inputs;
  require_arity(body, operands, states);
  const size_t outputs = body.outputs.size() - states;
  const auto each = [&](std::string_view name, size_t count) {
    std::vector<int64_t> values = call.ints_attribute(name, std::vector<int64_t>(count));
    if (values.size() != count) refuse("{} needs {} entries, not {}", name, count, values.size());
    return values;
  };
  return {body,
          states,
          static_cast<size_t>(inputs),
          outputs,
          each("scan_input_axes", inputs),
          each(call.opset < 9 ? "directions" : "scan_input_directions", inputs),
          each("scan_output_axes", outputs),
          each("scan_output_directions", outputs)};
}

Values run_scan(Call& call, const ScanPlan& plan, const Values& operands) {
  const std::span inputs = std::span(operands).subspan(plan.states);
  std::vector<int64_t> axes;
  for (size_t i = 0; i < plan.inputs; ++i) {
    axes.push_back(resolve_axis(plan.input_axes[i], inputs[i].rank()));
    if (inputs[i].shape()[axes[i]] != inputs[0].shape()[axes[0]]) {
      refuse("the operands that it scans differ in length");
    }
  }
  const int64_t length = inputs[0].shape()[axes[0]];
  require_iterations(call.context, length);

  Values state(operands.begin(), operands.begin() + plan.states);
  std::vector<Steps> scanned(plan.outputs);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < plan.inputs; ++i) {
      state.push_back(
          entry(inputs[i], axes[i], plan.input_reversed[i] != 0 ? length - 1 - step : step));
    }
    state = iterate(call, plan.body, std::move(state));
    set_aside(state, plan.states, scanned);
  }
  for (size_t i = 0; i < plan.outputs; ++i) {
    state.push_back(collect(scanned[i], plan.body.outputs[plan.states + i].type,
                            plan.output_axes[i], plan.output_reversed[i] != 0));
  }
  return state;
}

// The specification leaves open what stands past the end of a short sequence.
Value pad_steps(const Value& steps, int64_t length) {
  const int64_t given = steps.shape()[0];
  if (given == length) return steps;
  const Value rest(Tensor::zeros(steps.dtype, replace_axis(steps.shape(), 0, {length - given})));
  return concat(Values{steps, with_doubt(rest, kUnspecified)}, 0);
}

// In opset 8 every operand has a batch axis first, and each of its entries is scanned on its own.
Values scan_batches(Call& call, const ScanPlan& plan, const Values& operands) {
  const Shape& last = operands.back().shape();
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t shared = i < plan.states ? 1 : 2;
    if (last.size() < 2 || operands[i].rank() < shared ||
        !std::equal(last.begin(), last.begin() + shared, operands[i].shape().begin())) {
      refuse("its operands differ in batch size or length");
    }
  }
  const int64_t batches = last[0];
  const int64_t longest = last[1];
  require_iterations(call.context, batches);
  const auto lengths = call.has(0) ? call.integers(0) : std::vector<int64_t>(batches, longest);
  if (std::ssize(lengths) != batches) refuse("it needs a length for each of {} entries", batches);

  std::vector<Steps> lists(plan.states + plan.outputs);
  for (int64_t batch = 0; batch < batches; ++batch) {
    const int64_t length = lengths[batch];
    if (length < 0 || length > longest) refuse("length {} is out of range", length);
    Values own;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Value whole = entry(operands[i], 0, batch);
      own.push_back(i < plan.states ? whole : slice(whole, 0, 0, length));
    }
    own = run_scan(call, plan, own);
    for (size_t i = plan.states; i < own.size(); ++i) own[i] = pad_steps(own[i], longest);
    set_aside(own, 0, lists);
  }
  Values results;
  for (size_t i = 0; i < lists.size(); ++i) {
    Type type = plan.body.outputs[i].type;
    if (i >= plan.states && type.shape) type.shape->insert(type.shape->begin(), {longest, {}});
    results.push_back(collect(lists[i], type));
  }
  return results;
}

Values scan(Call& call) {
  const bool batched = call.opset < 9;
  Values operands;
  for (size_t i = batched ? 1 : 0; i < call.inputs.size(); ++i) operands.push_back(call[i]);
  const ScanPlan plan = plan_scan(call, operands.size());
  return batched ? scan_batches(call, plan, operands) : run_scan(call, plan, operands);
}

Values sequence_map(Call& call) {
  const Graph& body = subgraph(call, "body");
  require_arity(body, call.inputs.size(), call.node.outputs.size());
  if (call.inputs.empty() || call.inputs[0].kind != Value::Kind::sequence) {
    refuse("its first operand must be a sequence");
  }
  const size_t length = call.inputs[0].items.size();
  for (const Value& operand : call.inputs) {
    if (operand.kind == Value::Kind::sequence && operand.items.size() != length) {
      refuse("its sequences have the lengths {} and {}", length, operand.items.size());
    }
  }
  std::vector<Values> mapped(body.outputs.size());
  for (size_t i = 0; i < length; ++i) {
    Values items;
    for (const Value& operand : call.inputs) {
      items.push_back(operand.kind == Value::Kind::sequence ? operand.items[i] : operand);
    }
    items = iterate(call, body, std::move(items));
    set_aside(items, 0, mapped);
  }
  Values results;
  for (Values& items : mapped) results.push_back(Value::sequence(std::move(items)));
  return results;
}

}  // namespace

void add_control_kernels(KernelTable& table) {
  table.add_multi("If", if_node);
  table.add_multi("Loop", loop);
  table.add_multi("Scan", scan);
  table.add_multi("SequenceMap", sequence_map);
}

}  // namespace ulpine
