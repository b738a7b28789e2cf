#include "reference/trusted.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ir/walk.h"
#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"

namespace ulpine {
namespace {

// The fallback rounds as any backend does. For the lanes to sample that, their operands must
// differ in the last bits, so the first float operand gets noise if none has any.
void stir(Context& context, std::vector<Value>& inputs) {
  if (std::ranges::any_of(inputs, &Value::noisy)) return;
  const auto first = std::ranges::find_if(inputs, [](const Value& x) { return is_float(x.dtype); });
  if (first != inputs.end() && size_of(first->dtype) > 1)
    *first = add_noise(context, *first, *first);
}

// Nothing is known of which elements an output depends on.
uint8_t all_doubts(std::span<const Value> inputs) {
  uint8_t why = 0;
  for (const Value& x : inputs) {
    why |= all_doubts(x.items);
    if (!x.doubts) continue;
    const auto* flags = x.doubts.data<uint8_t>();
    why = std::accumulate(flags, flags + x.size(), why, std::bit_or<uint8_t>());
  }
  return (why & kMayBeInfinite) != 0 ? (why & ~kMayBeInfinite) | kOverflow : why;
}

// It may be a long sum that cancels, so the error follows the whole output's size too.
Value with_unknown_rounding(Context& context, const Value& y) {
  if (context.shadows == 0 || !is_float(y.dtype) || y.size() == 0) return y;
  double sum = 0;
  for (const double value : y.reference().to_doubles())
    sum += std::isfinite(value) ? std::abs(value) : 0;
  const double typical = sum / static_cast<double>(y.size());
  return add_noise(context, y, Value(tabulate(y.shape(), [&](int64_t first, int count) {
                     return 2 * abs(read_block(y.reference(), first, count)) + typical;
                   })));
}

Value from_lanes(Context& context, std::span<const Data> lanes) {
  const Data& reference = lanes.front();
  Value value = to_value(reference);
  const auto alike = [&](const Data& lane) {
    return lane.items.size() == reference.items.size() &&
           lane.tensor.shape() == reference.tensor.shape();
  };
  if (!std::ranges::all_of(lanes, alike)) {
    value.path_uncertain = true;
    return value;
  }
  value.items = {};
  for (size_t i = 0; i < reference.items.size(); ++i) {
    std::vector<Data> items;
    for (const Data& lane : lanes) items.emplace_back(lane.items[i]);
    value.items.push_back(from_lanes(context, items));
    value.path_uncertain |= value.items[i].path_uncertain;
  }
  if (value.kind != Value::Kind::tensor) return value;
  value.lanes.clear();
  for (const Data& lane : lanes) {
    value.lanes.push_back(is_float(value.dtype) ? convert(lane.tensor, DType::f64) : lane.tensor);
  }
  return with_unknown_rounding(context, value);
}

bool has_shadows(const Value& value) {
  return value.noisy() || std::ranges::any_of(value.items, has_shadows);
}

}  // namespace

std::string trusted_label(const Node& node, const Node& outermost) {
  const std::string own = fmt::format("{} ({})", node.label(), node.op);
  return &node == &outermost ? own : own + " in " + trusted_label(outermost, outermost);
}

bool is_trusted_in(std::string_view label, const Node& outermost) {
  const std::string own = trusted_label(outermost, outermost);
  return label == own || label.ends_with(" in " + own);
}

std::vector<Value> run_trusted(Context& context, const Fallback& fallback, const Node& node,
                               const Opsets& opsets, std::span<const Value> inputs) {
  if (!fallback || !captured_names(node).empty()) {
    throw Unsupported(fmt::format("the reference lacks the operator {}{}{}", node.domain,
                                  node.domain.empty() ? "" : ".", node.op));
  }
  std::vector<Value> operands(inputs.begin(), inputs.end());
  stir(context, operands);
  std::vector<std::vector<Data>> input_sets(
      std::ranges::any_of(operands, has_shadows) ? context.shadows + 1 : 1);
  for (size_t lane = 0; lane < input_sets.size(); ++lane) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool same = lane != 0 && !has_shadows(operands[i]);
      input_sets[lane].push_back(same ? input_sets[0][i] : to_data(operands[i], lane));
    }
  }
  const std::vector<std::vector<Data>> results = fallback(node, opsets, input_sets);

  const uint8_t doubts = all_doubts(inputs);
  std::vector<Value> outputs(node.outputs.size());
  // The fallback gives the named outputs only, or one for each of the node's.
  const bool named_only = results.at(0).size() != outputs.size();
  for (size_t i = 0, given = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    std::vector<Data> lanes;
    lanes.reserve(results.size());
    for (const std::vector<Data>& result : results)
      lanes.push_back(result.at(named_only ? given : i));
    ++given;
    outputs[i] = from_lanes(context, lanes);
    if (doubts != 0) outputs[i] = with_doubt(std::move(outputs[i]), static_cast<Doubt>(doubts));
  }
  return outputs;
}

}  // namespace ulpine
