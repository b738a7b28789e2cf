#include <algorithm>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "tools/generate/changes.h"

namespace ulpine::generation {
namespace {

struct Grid {
  double step;
  std::string scale;
  std::string zero_point;
};

Grid add_grid(Draft& draft, Dice& dice, DType dtype, double step, Bounds zero_points) {
  return {step, draft.add_weight(draw_tensor(dice, DType::f32, {}, {step, step})),
          draft.add_weight(draw_tensor(dice, dtype, {}, zero_points))};
}

Grid draw_grid(Draft& draft, Dice& dice, DType dtype) {
  const Bounds limits = limits_of(dtype);
  const double middle = (limits.low + limits.high + 1) / 2;
  const Bounds zero_points = dice.one_of<Bounds>({{middle, middle},
                                                  {middle - 9, middle + 9},
                                                  {middle - 40, middle + 40},
                                                  {limits.low, limits.low}});
  return add_grid(draft, dice, dtype, dice.one_of({0.0173, 0.0311, 0.0625, 0.0917}), zero_points);
}

std::string dequantized(Draft& draft, const std::string& name, const Grid& grid) {
  return draft.add_node("DequantizeLinear", {name, grid.scale, grid.zero_point});
}

std::string round_trip(Draft& draft, const std::string& name, const Grid& grid) {
  return dequantized(draft, draft.add_node("QuantizeLinear", {name, grid.scale, grid.zero_point}),
                     grid);
}

bool is_f32(const Draft& draft, const std::string& name) {
  const Type* type = draft.tensor_type(name);
  return type != nullptr && type->dtype == DType::f32;
}

}  // namespace

bool quantize_node(Draft& draft, Dice& dice, const Palette& palette, size_t node) {
  const Node original = draft.graph().nodes[node];
  const TypeSet types = palette.dtypes() & (draft.opset() >= 21 ? kBytes | kShorts : kBytes);
  if (types == 0 || is_kind(original, OpKind::quantization) || has_subgraph(original)) return false;
  const DType dtype = dice.dtype(types);
  // Compilers move data on integers only where all grids are the same.
  const Grid first = draw_grid(draft, dice, dtype);
  const bool shared = dice.chance(0.5);
  const auto next_grid = [&] { return shared ? first : draw_grid(draft, dice, dtype); };

  double product = 1;  // of the steps so far, which is the step of a bias
  for (size_t i = 0; i < original.inputs.size(); ++i) {
    const std::string& name = original.inputs[i];
    if (!is_data_operand(original, i) || !is_f32(draft, name)) continue;
    std::string replacement;
    if (const Initializer* weight = draft.weight(name)) {
      const Shape shape = weight->value.shape();
      const bool is_bias = i == 2 && has(palette.dtypes(), DType::i32);
      const DType stored = is_bias ? DType::i32 : dice.dtype((types & kBytes) | only(dtype));
      const double middle = stored == DType::u8 ? 32 : 0;
      const Grid grid = add_grid(draft, dice, stored, is_bias ? product : 0.0213, {middle, middle});
      const Bounds values = around_zero(is_bias ? 2000 : 60);
      replacement =
          dequantized(draft, draft.add_weight(draw_tensor(dice, stored, shape, values)), grid);
      product *= grid.step;
    } else {
      const Grid grid = i == 0 ? first : next_grid();
      replacement = round_trip(draft, name, grid);
      product *= grid.step;
    }
    draft.graph().nodes[node].inputs[i] = replacement;
  }
  if (is_f32(draft, original.outputs.front()) && dice.chance(0.85)) {
    const std::string result = draft.detach_output(node);
    round_trip(draft, result, next_grid());
    draft.graph().nodes.back().outputs = {original.outputs.front()};
  }
  return draft.graph().nodes[node].inputs != original.inputs;
}

}  // namespace ulpine::generation
