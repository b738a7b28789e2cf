#include "reference/interpreter.h"

#include <algorithm>
#include <cfloat>
#include <chrono>
#include <optional>
#include <unordered_map>

#include "base/resources.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/limits.h"
#include "ir/operand_ranks.h"
#include "ir/operator_table.h"
#include "reference/engine/call.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/pooled_rows.h"
#include "reference/engine/reading.h"
#include "reference/node_error.h"
#include "reference/reference.h"
#include "reference/schedule.h"
#include "reference/trusted.h"

namespace ulpine {
namespace {

std::string label_of(const Node& node) { return fmt::format("{} ({})", node.label(), node.op); }

Type type_of(const Value& value) {
  if (value.kind == Value::Kind::none) return {};
  if (value.kind == Value::Kind::sequence) {
    return {.dtype = value.items.empty() ? DType::undefined : value.items[0].dtype,
            .sequence = true};
  }
  return {.dtype = value.dtype, .shape = std::vector<Dim>(value.rank())};
}

int64_t noisy_elements(const Value& value) { return value.noisy() ? value.size() : 0; }

void drop_shadows(Value& value) {
  if (value.noisy()) value.lanes.resize(1);
  if (std::ranges::none_of(value.items, &Value::noisy)) return;
  std::vector<Value> items(value.items.begin(), value.items.end());
  std::ranges::for_each(items, drop_shadows);
  value.items = Value::sequence(std::move(items)).items;
}

// Either may be null.
const Node* earlier_of(const Node* a, const Node* b) {
  return a == nullptr || (b != nullptr && b < a) ? b : a;
}

struct Scope {
  struct Entry {
    Value value;
    const Node* first_overflow = nullptr;
    const Node* first_doubt = nullptr;
  };

  const Entry& find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->entries.find(name); found != scope->entries.end())
        return found->second;
    }
    refuse("the value \"{}\" is never computed", name);
  }

  const Opsets& opsets;
  const Scope* outer = nullptr;
  int depth = 0;
  Watcher* watcher = nullptr;
  std::unordered_map<std::string_view, Entry> entries;
};

class Interpreter {
  using Clock = std::chrono::steady_clock;

 public:
  Interpreter(const Model& model, const Context& context, const Fallback& fallback,
              Rounding rounding)
      : model_(model),
        context_(context),
        fallback_(fallback),
        rounding_(rounding),
        shadows_(context.shadows) {}

  Interpretation run(Values inputs, const Observer& observe, Watcher* watcher = nullptr) {
    observe_ = observe;
    Scope scope{.opsets = model_.opsets, .watcher = watcher};
    if (rounding_ != Rounding::at_outputs) unround(inputs);
    result_.outputs = run_graph(model_.graph, std::move(inputs), scope);
    for (const ValueInfo& output : model_.graph.outputs) {
      const Scope::Entry& entry = scope.find(output.name);
      const auto label = [](const Node* node) { return node != nullptr ? label_of(*node) : ""; };
      result_.overflow_nodes.push_back(label(entry.first_overflow));
      result_.doubt_nodes.push_back(label(entry.first_doubt));
    }
    result_.stepped = context_.stepped;
    result_.sampled_bias = context_.sampled_bias;
    return std::move(result_);
  }

 private:
  void unround(Values& inputs) {
    if (context_.rounded_inputs.empty() || shadows_ == 0) return;
    const Elementwise one_rounding{.value = [](std::span<const Block> x) { return x[0]; },
                                   .noise =
                                       [](Noise& n) {
                                         n.sigma = 0.6 * max(abs(n.y.value),
                                                             n.format.stored.smallest_normal);
                                         // A zero may have underflowed, but not in a type with the
                                         // range of float32.
                                         if (n.format.stored.smallest_normal <= FLT_MIN)
                                           n.sigma = *n.sigma * (n.y.value != 0);
                                       }};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::ranges::count(context_.rounded_inputs, model_.graph.inputs[i].name) == 0) continue;
      inputs[i] = elementwise(context_, inputs[i].dtype, {inputs[i]}, one_rounding);
      // The backend has shown that it is finite.
      inputs[i].doubts = {};
    }
  }

  Values run_graph(const Graph& graph, Values inputs, Scope& scope) {
    if (scope.depth > kDeepestCall)
      refuse("subgraphs and functions nest more than {} deep", kDeepestCall);
    if (inputs.size() != graph.inputs.size()) {
      refuse("graph \"{}\" takes {} inputs, not {}", graph.name, graph.inputs.size(),
             inputs.size());
    }
    for (const Initializer& weight : graph.initializers)
      scope.entries[weight.name] = {Value(weight.value)};
    for (size_t i = 0; i < inputs.size(); ++i)
      scope.entries[graph.inputs[i].name] = {std::move(inputs[i])};

    auto [known, fresh] = schedules_.try_emplace(&graph);
    if (fresh) known->second = schedule(graph);
    const std::vector<ScheduledNode>& steps = known->second;
    for (const ScheduledNode& step : steps) run_step(step, scope);

    Values outputs;
    for (const ValueInfo& output : graph.outputs) {
      outputs.push_back(output.name.empty() ? Value() : scope.find(output.name).value);
    }
    return outputs;
  }

  void require_time_left() const {
    const double limit = current_resources()->reference_seconds;
    if (limit == 0 || Clock::now() - start_ < std::chrono::duration<double>(limit)) return;
    throw InputError(fmt::format("the reference takes more than the {} s of --timeout", limit),
                     "raise that, or use smaller inputs");
  }

  void run_step(const ScheduledNode& step, Scope& scope) {
    require_time_left();
    const Node& node = *step.node;
    bool path_uncertain = false;
    const Node* first_overflow = nullptr;
    const Node* first_doubt = &node;
    for (const std::string& name : step.reads) {
      const Scope::Entry& entry = scope.find(name);
      path_uncertain |= entry.value.path_uncertain;
      first_overflow = earlier_of(first_overflow, entry.first_overflow);
      first_doubt = earlier_of(first_doubt, entry.first_doubt);
    }
    const bool outermost = scope.depth == 0;
    if (outermost) {
      outermost_ = &node;
      context_.only_last_sum = rounding_ == Rounding::at_outputs;
      context_.keep_own_noise = step.leads_to_output;
      context_.overflowed = false;
      const bool rounds = rounding_ != Rounding::at_outputs || step.leads_to_output;
      context_.shadows = rounds ? shadows_ : 0;
    }
    Values inputs = take_inputs(step, scope);
    if (context_.shadows != shadows_) std::ranges::for_each(inputs, drop_shadows);
    if (scope.watcher != nullptr) scope.watcher->before_node(*outermost_, node, inputs);
    const Kernel* kernel = find_kernel(node);
    if (kernel != nullptr && kernel->in_place) {
      release(step, scope);
      for (const Value& x : inputs) {
        if (donate_buffer(context_, x)) break;
      }
    }
    const bool pools = rounding_ == Rounding::pooled && outermost && step.leads_to_output &&
                       can_pool_rows(node, inputs);
    Values outputs = pools ? run_pooled(node, inputs, scope, path_uncertain)
                           : run_named(node, std::move(inputs), scope, path_uncertain);
    context_.donated = nullptr;
    if (outermost && first_overflow == nullptr && context_.overflowed) first_overflow = &node;

    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= outputs.size())
        throw NodeError(node, fmt::format("node {} has no output {}", label_of(node), i));
      outputs[i].path_uncertain |= path_uncertain;
      const bool doubted = outputs[i].doubts || !outputs[i].items.empty();
      if (outermost) count_live(noisy_elements(outputs[i]));
      if (outermost && observe_) observe_(node.outputs[i], to_data(outputs[i]));
      scope.entries[node.outputs[i]] = {std::move(outputs[i]), doubted ? first_overflow : nullptr,
                                        outermost && doubted ? first_doubt : nullptr};
    }
    release(step, scope);
  }

  void release(const ScheduledNode& step, Scope& scope) {
    for (const std::string& name : step.frees) {
      const auto found = scope.entries.find(name);
      if (found == scope.entries.end()) continue;
      if (scope.depth == 0) live_ -= noisy_elements(found->second.value);
      scope.entries.erase(found);
    }
  }

  static Values take_inputs(const ScheduledNode& step, const Scope& scope) {
    Values inputs;
    inputs.reserve(step.node->inputs.size());
    for (const std::string& name : step.node->inputs) {
      inputs.push_back(name.empty() ? Value() : scope.find(name).value);
    }
    return inputs;
  }

  void count_live(int64_t elements) {
    live_ += elements;
    result_.noisy_elements += elements;
    result_.peak_noisy_elements = std::max(result_.peak_noisy_elements, live_);
  }

  static bool can_pool_rows(const Node& node, const Values& inputs) {
    return is_op(node, "MatMul") && inputs[0].rank() > 0 && inputs[1].rank() == 2 &&
           inputs[1].shape()[1] >= kShortestPooledRow;
  }

  Values run_pooled(const Node& node, const Values& inputs, const Scope& scope,
                    bool& path_uncertain) {
    return {pool_rows(inputs[0], inputs[1].shape()[1], [&](const Value& rows) {
      return run_named(node, {rows, inputs[1]}, scope, path_uncertain).front();
    })};
  }

  Values run_named(const Node& node, Values inputs, const Scope& scope, bool& path_uncertain) {
    try {
      return run_node(node, std::move(inputs), scope, path_uncertain);
    } catch (const NodeError&) {
      throw;
    } catch (const InputError& error) {
      throw NodeError(node, fmt::format("node {}: {}", label_of(node), error.what()), error.hint());
    }
  }

  Values run_node(const Node& node, Values inputs, const Scope& scope, bool& path_uncertain) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind == Value::Kind::tensor) require_rank(node, i, inputs[i].shape());
    }
    const bool is_foreign = !node.domain.empty() && node.domain != kOwnDomain;
    const Kernel* kernel = find_kernel(node);
    if (kernel != nullptr && !(is_foreign && is_local_function(node, model_.functions.get()))) {
      try {
        return run_kernel(*kernel, node, inputs, scope, path_uncertain);
      } catch (const Unsupported&) {
        if (!is_foreign) throw;
      }
    }
    if (const FunctionBody* body = expand(node, inputs, scope.opsets)) {
      require_sizes(node, inputs);
      const bool watched =
          scope.watcher != nullptr && is_local_function(node, model_.functions.get());
      Scope inner{body->opsets, nullptr, scope.depth + 1, watched ? scope.watcher : nullptr};
      return run_graph(body->graph, std::move(inputs), inner);
    }
    const std::string label = trusted_label(node, *outermost_);
    if (std::ranges::count(result_.trusted_nodes, label) == 0)
      result_.trusted_nodes.push_back(label);
    return run_trusted(context_, fallback_, node, scope.opsets, inputs);
  }

  Values run_kernel(const Kernel& kernel, const Node& node, const Values& inputs,
                    const Scope& scope, bool& path_uncertain) {
    const auto imported = scope.opsets.find("");
    const int64_t opset = imported != scope.opsets.end() ? imported->second : kNewestOpset;
    Call call{context_, node, opset, inputs, [&](const Graph& graph, Values operands) {
                if (scope.watcher != nullptr)
                  scope.watcher->before_subgraph(*outermost_, node, graph);
                Scope inner{scope.opsets, &scope, scope.depth + 1, scope.watcher};
                Values results = run_graph(graph, std::move(operands), inner);
                for (const Value& result : results) path_uncertain |= result.path_uncertain;
                return results;
              }};
    Values outputs = kernel.run(call);
    path_uncertain |= call.path_uncertain;
    return outputs;
  }

  // ONNX's function bodies make an empty result of a negative size.
  static void require_sizes(const Node& node, const Values& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!facts_of(node).operands.shapes.contains(i) || inputs[i].lanes.empty()) continue;
      for (const int64_t size : inputs[i].reference().to_integers()) {
        if (size < 0) refuse("the size {} is negative", size);
      }
    }
  }

  const FunctionBody* expand(const Node& node, const Values& inputs, const Opsets& opsets) {
    std::vector<Type> types;
    std::string signature;
    for (const Value& input : inputs) {
      types.push_back(type_of(input));
      signature += fmt::format("{}/{};", name_of(types.back().dtype),
                               input.lanes.empty() ? -1 : input.rank());
    }
    auto [known, fresh] = bodies_.try_emplace({&node, std::move(signature)});
    if (fresh) {
      known->second = function_body(node, types, opsets, model_.functions.get());
    }
    return known->second ? &*known->second : nullptr;
  }

  const Model& model_;
  Context context_;
  const Fallback& fallback_;
  Clock::time_point start_ = Clock::now();
  Observer observe_;
  const Node* outermost_ = nullptr;
  Rounding rounding_;
  int shadows_;
  std::unordered_map<const Graph*, std::vector<ScheduledNode>> schedules_;
  // By node, and by its operands' types and ranks, on which a body may depend.
  std::map<std::pair<const Node*, std::string>, std::optional<FunctionBody>> bodies_;
  int64_t live_ = 0;
  Interpretation result_;
};

Values to_values(std::span<const Data> inputs) {
  Values values;
  for (const Data& input : inputs) values.push_back(to_value(input));
  return values;
}

// A model may be valid under one reading only, as when its next node needs that reading's shape.
// So a run under the first reading goes on to the first under which the model is valid.
Interpretation run_validly(Context context,
                           const std::function<Interpretation(const Context&)>& run) {
  Reading own;
  if (context.reading == nullptr) context.reading = &own;
  const Reading& given = *context.reading;
  try {
    return run(context);
  } catch (const InputError&) {
    if (!given.is_first()) throw;
    std::optional<Interpretation> result;
    context.drifts = nullptr;
    given.try_others([&](Reading& other) {
      context.reading = &other;
      try {
        result = run(context);
      } catch (const InputError&) {
        return false;
      }
      return true;
    });
    if (!result) throw;
    return std::move(*result);
  }
}

ReferenceResult run_plainly(const Model& model, std::span<const Data> inputs,
                            const Fallback& fallback, const Observer& observe,
                            const Context& context) {
  Interpretation run = run_validly(context, [&](const Context& read) {
    return Interpreter(model, read, fallback, Rounding::everywhere).run(to_values(inputs), observe);
  });
  ReferenceResult result{.trusted_nodes = std::move(run.trusted_nodes)};
  for (const Value& output : run.outputs) result.outputs.push_back(to_data(output));
  return result;
}

}  // namespace

Interpretation interpret(const Model& model, std::span<const Data> inputs, Context context,
                         const Fallback& fallback, Rounding rounding) {
  return run_validly(context, [&](const Context& read) {
    return Interpreter(model, read, fallback, rounding).run(to_values(inputs), {});
  });
}

Values run_watched(const Model& model, std::span<const Data> inputs, const Fallback& fallback,
                   Watcher& watcher) {
  Interpreter interpreter(model, {}, fallback, Rounding::everywhere);
  return interpreter.run(to_values(inputs), {}, &watcher).outputs;
}

ReferenceResult run_reference(const Model& model, std::span<const Data> inputs,
                              const Fallback& fallback, const Observer& observe, Reading* reading) {
  return run_plainly(model, inputs, fallback, observe, {.reading = reading});
}

ReferenceResult run_roughly(const Model& model, std::span<const Data> inputs,
                            const Fallback& fallback) {
  return run_plainly(model, inputs, fallback, {}, {.rough_products = true});
}

}  // namespace ulpine
