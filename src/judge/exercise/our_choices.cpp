#include "judge/exercise/our_choices.h"

#include <algorithm>
#include <cmath>

#include "inputs/input_uses.h"
#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {

OurChoices::OurChoices(const Model& model, const GivenInputs& given)
    : model_(model),
      generated_(missing_inputs(model, given)),
      dataflow_(model),
      shapes_(choose_shapes(model, GraphIndex(model.graph), given)) {}

Names OurChoices::inputs_behind(std::span<const std::string> values) const {
  const auto follows_from_shapes = [&](const std::string& name) {
    return dataflow_.is_fixed(name);
  };
  Names read = dataflow_.needs(dataflow_.ancestors(values, follows_from_shapes));
  read.insert(read.end(), values.begin(), values.end());
  std::ranges::sort(read);
  Names behind = generated_;
  std::erase_if(behind, [&](const auto& name) { return !std::ranges::binary_search(read, name); });
  return behind;
}

Names OurChoices::factors_behind(std::span<const std::string> values) const {
  const GraphIndex index(model_.graph);
  Names factors = inputs_behind(values);
  std::erase_if(factors, [&](const std::string& name) {
    const auto input = std::ranges::find(model_.graph.inputs, name, &ValueInfo::name);
    return !is_float(input->type.dtype) || find_use(name, model_, index, shapes_.types).nonzero;
  });
  return factors;
}

bool OurChoices::decide(std::span<const std::string> values) const {
  if (!inputs_behind(values).empty()) return true;
  return !sizes().empty() && dataflow_.follows_from_inputs(values);
}

bool OurChoices::could_suit(const Node& node) const {
  if (!node.domain.empty()) return true;  // it may refuse any value
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::string& name = node.inputs[i];
    const auto type = shapes_.types.find(name);
    const bool is_plain_data = sizes().empty() && type != shapes_.types.end() &&
                               is_float(type->second.dtype) && static_shape(type->second) &&
                               !facts_of(node).operands.shapes.contains(i);
    if (!name.empty() && !is_plain_data && decide({&name, 1})) return true;
  }
  return false;
}

bool OurChoices::could_fill(const ValueInfo& output) const {
  if (has_no_elements(output.type)) return false;
  // Only the user makes an input empty.
  if (std::ranges::any_of(shapes_.inputs, has_no_elements, &Known::type)) return false;
  const auto inferred = shapes_.types.find(output.name);
  if (inferred != shapes_.types.end() && has_no_elements(inferred->second)) return !sizes().empty();
  return decide({&output.name, 1});
}

std::string OurChoices::nan_constant_behind(const std::string& value) const {
  const GraphIndex index(model_.graph);
  for (const size_t place : dataflow_.ancestors({&value, 1})) {
    const Node& node = model_.graph.nodes[place];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor constant = index.constant(node, i);
      if (constant && is_float(constant.dtype()) &&
          std::ranges::any_of(constant.to_doubles(), [](double x) { return std::isnan(x); })) {
        return node.inputs[i];
      }
    }
  }
  return {};
}

Names size_deciders(const Model& model) {
  const std::vector<ValueInfo>& inputs = model.graph.inputs;
  Names deciders;
  if (std::ranges::none_of(inputs, [](const auto& input) { return is_float(input.type.dtype); }))
    return deciders;
  std::optional<Dataflow> dataflow;
  for (const Node& node : model.graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& name = node.inputs[i];
      if (name.empty() || !facts_of(node).operands.shapes.contains(i)) continue;
      if (!dataflow) dataflow.emplace(model);
      if (!dataflow->is_fixed(name) && !dataflow->ancestors({&name, 1}).empty())
        deciders.push_back(name);
    }
  }
  return deciders;
}

}  // namespace ulpine
