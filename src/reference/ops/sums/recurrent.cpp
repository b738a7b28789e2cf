#include <algorithm>
#include <array>
#include <cctype>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/lanes.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

struct Activation {
  std::string_view name;
  int parameters = 0;  // how many of alpha and beta it takes
  std::optional<double> alpha, beta;
  bool disputed = false;
};

constexpr std::array<Activation, 11> kGateActivations{{{"Relu"},
                                                       {"Tanh"},
                                                       {"Sigmoid"},
                                                       {"Softsign"},
                                                       {"Softplus"},
                                                       {"LeakyRelu", 1},
                                                       {"ThresholdedRelu", 1},
                                                       {"Elu", 1},
                                                       {"HardSigmoid", 2},
                                                       {"Affine", 2},
                                                       {"ScaledTanh", 2}}};

Activation activation_named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Activation& known : kGateActivations) {
    if (std::ranges::equal(known.name, name, {}, lower, lower)) return known;
  }
  refuse("there is no activation \"{}\"", name);
}

// Only functions that have a parameter take one from the lists. Where a list is long enough to
// give one to every function, some backends read it that way.
std::vector<Activation> activations_of(const Call& call, std::vector<std::string> usual,
                                       int64_t directions) {
  const size_t needed = usual.size() * directions;
  for (size_t i = 0; usual.size() < needed; ++i) usual.push_back(usual[i]);
  const auto* listed = call.node.find<std::vector<std::string>>("activations");
  if (listed != nullptr && listed->size() < needed) {
    refuse("it lists {} activations, but needs {}", listed->size(), needed);
  }
  std::vector<Activation> activations;
  const auto next = [&](std::string_view list, size_t& used) -> std::optional<double> {
    const auto* values = call.node.find<std::vector<float>>(list);
    if (values == nullptr || used == values->size()) return {};
    const size_t own = activations.size() - 1;
    if (values->size() >= needed && own < needed && (*values)[own] != (*values)[used]) {
      activations.back().disputed = true;
    }
    return (*values)[used++];
  };
  size_t alphas = 0, betas = 0;
  for (const std::string& name : listed != nullptr ? *listed : usual) {
    Activation& activation = activations.emplace_back(activation_named(name));
    if (activation.parameters >= 1) activation.alpha = next("activation_alpha", alphas);
    if (activation.parameters == 2) activation.beta = next("activation_beta", betas);
  }
  return activations;
}

// One direction of a layer. Gates lie side by side along the last axis.
struct Cell {
  Call& call;
  int64_t hidden;
  std::span<const Activation> activations;
  Value recurrence, recurrence_bias, peepholes;
  std::optional<QuantizedFactor> quantized;  // in place of `recurrence`

  Value gate(const Value& gates, int64_t index) const {
    return slice(gates, gates.rank() - 1, index * hidden, hidden);
  }
  Value plus(const Value& a, const Value& b) const {
    return b.kind == Value::Kind::none ? a : add(call.context, a, b);
  }
  Value times(const Value& a, const Value& b) const { return multiply(call.context, a, b); }
  Value complement(const Value& x) const { return subtract(call.context, constant(x.dtype, 1), x); }

  Value activate(size_t which, Value x, bool clipped = true) const {
    Context& context = call.context;
    if (const auto* clip = call.node.find<float>("clip"); clip != nullptr && clipped) {
      x = minimum(context, maximum(context, x, constant(x.dtype, -*clip)),
                  constant(x.dtype, *clip));
    }
    const auto& [name, parameters, alpha, beta, disputed] = activations[which];
    if (disputed) x = with_doubt(x, kUnspecified);
    if (name == "Affine") {
      return plus(scale(context, x, alpha.value_or(1)), constant(x.dtype, beta.value_or(0)));
    }
    if (name == "ThresholdedRelu") {
      const Value below = less(context, x, constant(x.dtype, alpha.value_or(1)));
      return where(context, below, constant(x.dtype, 0), x);
    }
    if (name != "Tanh" && name != "ScaledTanh")
      return apply_function(context, name, x, alpha, beta);
    // Fused cells take tanh from the logistic function, so its error is absolute near 0.
    const Value tanh = apply_function(context, "Tanh", scale(context, x, beta.value_or(1)));
    return scale(context, add_noise(context, tanh, constant(DType::f64, 1)), alpha.value_or(1));
  }
};

// The hidden state, and for LSTM the cell state.
using State = Values;
using ScheduledNode = State (*)(const Cell&, const Value& from_input, const State&);

Value all_gates(const Cell& cell, const Value& from_input, const Value& hidden) {
  const Value from_state = cell.quantized
                               ? dynamic_integer_product(cell.call, hidden, *cell.quantized)
                               : matmul_transposed(cell.call.context, hidden, cell.recurrence);
  return cell.plus(from_input, cell.plus(from_state, cell.recurrence_bias));
}

State rnn_step(const Cell& cell, const Value& from_input, const State& state) {
  return {cell.activate(0, all_gates(cell, from_input, state[0]))};
}

State gru_step(const Cell& cell, const Value& from_input, const State& state) {
  const auto recur = [&](const Value& hidden, int64_t gate) {
    const Value weights = slice(cell.recurrence, 0, gate * cell.hidden, cell.hidden);
    const Value product = matmul_transposed(cell.call.context, hidden, weights);
    return cell.call.has(3) ? cell.plus(product, cell.gate(cell.recurrence_bias, gate)) : product;
  };
  const Value& before = state[0];
  const Value update = cell.activate(0, cell.plus(cell.gate(from_input, 0), recur(before, 0)));
  const Value reset = cell.activate(0, cell.plus(cell.gate(from_input, 1), recur(before, 1)));
  const Value remembered = cell.call.flag("linear_before_reset")
                               ? cell.times(reset, recur(before, 2))
                               : recur(cell.times(reset, before), 2);
  const Value fresh = cell.activate(1, cell.plus(cell.gate(from_input, 2), remembered));
  return {cell.plus(cell.times(cell.complement(update), fresh), cell.times(update, before))};
}

State lstm_step(const Cell& cell, const Value& from_input, const State& state) {
  const Value gates = all_gates(cell, from_input, state[0]);
  const auto open = [&](int64_t gate, const Value& memory) {
    const Value peeped =
        cell.call.has(7) ? cell.times(cell.gate(cell.peepholes, gate), memory) : Value();
    return cell.activate(0, cell.plus(cell.gate(gates, gate), peeped));
  };
  // The text couples these two gates, without saying which follows the other.
  const bool coupled = cell.call.flag("input_forget");
  const bool forget_leads =
      coupled && ask(cell.call, "input_forget makes", {"f = 1 - i", "i = 1 - f"}) == 1;
  Value input = open(forget_leads ? 2 : 0, state[1]);
  Value forget = coupled ? cell.complement(input) : open(2, state[1]);
  if (forget_leads) std::swap(input, forget);
  const Value memory = cell.plus(cell.times(forget, state[1]),
                                 cell.times(input, cell.activate(1, cell.gate(gates, 3))));
  // The text clips the input of every activation, but backends leave the cell state unclipped.
  const bool clipped = cell.call.node.attributes.contains("clip") &&
                       ask(cell.call, "the cell state is", {"clipped", "not clipped"}) == 0;
  return {cell.times(open(1, memory), cell.activate(2, memory, clipped)), memory};
}

struct Kind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  ScheduledNode step;
  // W and R are transposed codes, and what they multiply is quantised each time.
  bool is_quantized = false;
};

constexpr size_t kBias = 3, kLengths = 4, kFirstState = 5, kPeepholes = 7, kFirstScale = 8;
constexpr std::array<int64_t, 3> kSwapFirstTwo{1, 0, 2};

// The whole layer, with operands in the layout [time or direction, batch, features].
class Layer {
 public:
  Layer(Call& call, const Kind& kind) : call_(call), kind_(kind) {
    direction_ = call.string_attribute("direction", "forward");
    if (direction_ != "forward" && direction_ != "reverse" && direction_ != "bidirectional") {
      refuse("direction is \"{}\", not forward, reverse or bidirectional", direction_);
    }
    if (call[0].rank() != 3 || call[2].rank() != 3) refuse("X and R must have three axes");
    x_ = time_first(call[0]);
    directions_ = direction_ == "bidirectional" ? 2 : 1;
    batch_ = x_.shape()[1];
    hidden_ = call[2].shape()[kind.is_quantized ? 1 : 2];
    check_operands();
    activations_ = activations_of(call, kind.activations, directions_);
    lengths_ = call.has(kLengths) ? call.integers(kLengths) : Shape(batch_, x_.shape()[0]);
    for (const int64_t length : lengths_) {
      if (length < 0 || length > x_.shape()[0]) {
        refuse("a sequence has the length {}, but X has {} steps", length, x_.shape()[0]);
      }
    }
    // ONNX Runtime chooses one grid for the rows that a thread has in hand.
    if (kind.is_quantized && lengths_ != Shape{x_.shape()[0]}) lack("a batch, or padded steps");
  }

  Values run() const {
    std::vector<Values> parts(1 + kind_.states);
    for (int64_t d = 0; d < directions_; ++d) {
      const Values results = run_direction(d);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
    }
    Values outputs{concat(parts[0], 1)};
    if (call_.flag("layout")) outputs[0] = transpose(outputs[0], Shape{2, 0, 1, 3});
    // An empty sequence has no last state: backends give zeros or the initial one.
    const Tensor empty =
        by_sequence(DType::u8, [](int64_t n) { return n == 0 ? kUnspecified : 0; });
    for (size_t i = 1; i < parts.size(); ++i) {
      outputs.push_back(time_first(with_doubts(concat(parts[i], 0), empty)));
    }
    return outputs;
  }

 private:
  Value time_first(const Value& x) const {
    return call_.flag("layout") ? transpose(x, kSwapFirstTwo) : x;
  }

  void check_operands() const {
    if (call_.int_attribute("hidden_size", hidden_) != hidden_) {
      refuse("hidden_size does not match R, of the shape {}", describe(call_[2].shape()));
    }
    const int64_t rows = element_count(Shape{kind_.gates, hidden_});
    for (const size_t weights : {1, 2}) {
      const int64_t columns = weights == 1 ? x_.shape()[2] : hidden_;
      expect_shape(call_, weights,
                   kind_.is_quantized ? Shape{directions_, columns, rows}
                                      : Shape{directions_, rows, columns});
    }
    for (size_t i = kFirstScale; kind_.is_quantized && i < kFirstScale + 4; ++i)
      expect_shape(call_, i, call_[i].rank() == 2 ? Shape{directions_, rows} : Shape{directions_});
    expect_shape(call_, kBias, {directions_, 2 * rows});
    expect_shape(call_, kLengths, {batch_});
    expect_shape(call_, kPeepholes, {directions_, 3 * hidden_});
    for (size_t i = 0; i < kind_.states; ++i) {
      expect_shape(call_, kFirstState + i,
                   call_.flag("layout") ? Shape{batch_, directions_, hidden_}
                                        : Shape{directions_, batch_, hidden_});
    }
  }

  Tensor by_sequence(DType dtype, const std::function<int(int64_t)>& of_length) const {
    Tensor column(dtype, {batch_, 1});
    std::ranges::transform(lengths_, column.data<uint8_t>(), of_length);
    return column;
  }

  static Value entry(const Value& x, int64_t index) {
    return reshape(slice(x, 0, index, 1), Shape(x.shape().begin() + 1, x.shape().end()));
  }

  QuantizedFactor codes_of(size_t weights, int64_t d) const {
    const size_t scale = kFirstScale + 2 * (weights - 1);
    return {entry(call_[weights], d), entry(call_[scale], d), entry(call_[scale + 1], d)};
  }

  Cell make_cell(int64_t d) const {
    const size_t count = kind_.activations.size();
    Cell cell{call_, hidden_, std::span(activations_).subspan(d * count, count)};
    if (kind_.is_quantized) {
      cell.quantized = codes_of(2, d);
    } else {
      cell.recurrence = held_as_doubles(call_.context, entry(call_[2], d));
    }
    const int64_t rows = kind_.gates * hidden_;
    if (call_.has(kBias)) cell.recurrence_bias = slice(entry(call_[kBias], d), 0, rows, rows);
    if (call_.has(kPeepholes)) cell.peepholes = entry(call_[kPeepholes], d);
    return cell;
  }

  // Y as [time, 1, batch, hidden], then each last state as [1, batch, hidden].
  Values run_direction(int64_t d) const {
    Context& context = call_.context;
    const Cell cell = make_cell(d);
    Value from_inputs = kind_.is_quantized ? dynamic_integer_product(call_, x_, codes_of(1, d))
                                           : matmul_transposed(context, x_, entry(call_[1], d));
    if (call_.has(kBias)) {
      from_inputs =
          add(context, from_inputs, slice(entry(call_[kBias], d), 0, 0, kind_.gates * hidden_));
    }
    const Value zeros(Tensor::zeros(x_.dtype, {batch_, hidden_}));
    State state(kind_.states, zeros);
    for (size_t i = 0; i < state.size(); ++i) {
      if (call_.has(kFirstState + i)) state[i] = entry(time_first(call_[kFirstState + i]), d);
    }

    const int64_t steps = zeros.size() == 0 ? 0 : x_.shape()[0];
    Values outputs(steps);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t t = d == 1 || direction_ == "reverse" ? steps - 1 - step : step;
      State next = kind_.step(cell, entry(from_inputs, t), state);
      outputs[t] = next[0];
      if (t >= std::ranges::min(lengths_)) {
        const Value running(by_sequence(DType::boolean, [t](int64_t n) { return t < n; }));
        // The text does not say what Y holds past a sequence's end: zeros, or its last state.
        outputs[t] = where(context, running, next[0],
                           ask(call_, "past a sequence's end Y is", {"0", "the last state"}) == 0
                               ? zeros
                               : state[0]);
        for (size_t i = 0; i < next.size(); ++i)
          next[i] = where(context, running, next[i], state[i]);
      }
      state = std::move(next);
    }
    const Shape shape{x_.shape()[0], 1, batch_, hidden_};
    Values results{steps == 0 ? Value(Tensor(x_.dtype, shape))
                              : reshape(concat(outputs, 0), shape)};
    for (const Value& last : state) results.push_back(reshape(last, {1, batch_, hidden_}));
    return results;
  }

  Call& call_;
  const Kind& kind_;
  std::string direction_;
  Value x_;
  int64_t directions_, batch_, hidden_;
  std::vector<Activation> activations_;
  Shape lengths_;
};

}  // namespace

void add_recurrent_kernels(KernelTable& table) {
  const auto add_layer = [&](std::string op, const Kind& kind) {
    table.add_multi(std::move(op), [kind](Call& call) { return Layer(call, kind).run(); });
  };
  add_layer("RNN", {1, 1, {"Tanh"}, rnn_step});
  add_layer("GRU", {3, 1, {"Sigmoid", "Tanh"}, gru_step});
  add_layer("LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
  add_layer(microsoft("DynamicQuantizeLSTM"), {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, true});
}

}  // namespace ulpine
