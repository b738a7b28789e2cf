#include "tools/compare/interface.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/error.h"
#include "ir/places.h"
#include "ir/types.h"

namespace ulpine::diff {
namespace {

using Infos = std::vector<ValueInfo>;

// For each of `wanted`, its place in `offered`.
std::optional<std::vector<size_t>> places_in(const Infos& offered, const Infos& wanted) {
  std::vector<size_t> places;
  const PlacesByName by_name = places_by_name(offered);
  for (const ValueInfo& value : wanted) {
    const auto named = by_name.find(value.name);
    places.push_back(named == by_name.end() ? offered.size() : named->second);
  }
  const std::set<size_t> taken(places.begin(), places.end());
  size_t next = 0;
  for (size_t& place : places) {
    if (place < offered.size()) continue;
    if (offered.size() != wanted.size()) return {};
    while (next < offered.size() && taken.contains(next)) ++next;
    if (next == offered.size()) return {};
    place = next++;
  }
  return places;
}

bool types_agree(const Type& a, const Type& b) {
  if (a.sequence != b.sequence || is_float(a.dtype) != is_float(b.dtype)) return false;
  return !a.shape || !b.shape ||
         std::ranges::equal(*a.shape, *b.shape, [](const Dim& x, const Dim& y) {
           return x.size < 0 || y.size < 0 || x.size == y.size;
         });
}

std::string listed(const Infos& values) {
  std::vector<std::string> parts;
  for (const auto& [name, type] : values) parts.push_back(name + " " + describe(type));
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

Tensor in_type_of(const ValueInfo& input, const Tensor& value) {
  if (!input.type.sequence && !fits(value.shape(), input.type)) {
    throw InputError(fmt::format("input \"{}\" needs {}, but the first model's is {}", input.name,
                                 describe(input.type), describe(value)),
                     "choose sizes that suit both with --shape or --dim");
  }
  Tensor converted = convert(value, input.type.dtype);
  if (!is_float(value.dtype()) && converted.to_integers() != value.to_integers()) {
    refuse("input \"{}\" is {}, which cannot hold the first model's values", input.name,
           name_of(input.type.dtype));
  }
  return converted;
}

}  // namespace

Interface pair_interfaces(const Graph& a, const Graph& b, const std::string& a_name,
                          const std::string& b_name) {
  const auto unpaired = [&](std::string_view role, const Infos& of_a, const Infos& of_b) {
    return InputError(fmt::format("the {} cannot be paired: {} has {}, but {} has {}", role, a_name,
                                  listed(of_a), b_name, listed(of_b)),
                      "they are paired by name, and the rest by place if there are as many");
  };
  const auto inputs = places_in(a.inputs, b.inputs);
  if (!inputs) throw unpaired("inputs", a.inputs, b.inputs);
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    if (!types_agree(a.inputs[(*inputs)[i]].type, b.inputs[i].type))
      throw unpaired("inputs", a.inputs, b.inputs);
  }
  const auto outputs = places_in(b.outputs, a.outputs);
  if (!outputs) throw unpaired("outputs", a.outputs, b.outputs);

  Interface interface{*inputs, *outputs};
  const std::set<size_t> fed(inputs->begin(), inputs->end());
  const std::set<size_t> compared(outputs->begin(), outputs->end());
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    if (fed.contains(i)) continue;
    interface.notes.push_back(fmt::format("B has no input \"{}\"", a.inputs[i].name));
  }
  for (size_t i = 0; i < b.outputs.size(); ++i) {
    if (compared.contains(i)) continue;
    interface.notes.push_back(fmt::format("A has no output \"{}\"", b.outputs[i].name));
  }
  return interface;
}

bool have_one_interface(const Graph& a, const Graph& b) {
  const auto agree = [](const ValueInfo& x, const ValueInfo& y) {
    return x.name == y.name && types_agree(x.type, y.type);
  };
  return std::ranges::equal(a.inputs, b.inputs, agree) &&
         std::ranges::equal(a.outputs, b.outputs, agree);
}

void adopt_sizes(const Graph& a, const Graph& b, const Interface& interface, GivenInputs& given) {
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    const auto& [name, type] = a.inputs[interface.inputs[i]];
    const Type& fixed = b.inputs[i].type;
    if (given.values.contains(name) || given.shapes.contains(name) || !fixed.shape) continue;
    bool all_named = type.shape.has_value();
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const Dim& open = (*type.shape)[axis];
      const int64_t size = (*fixed.shape)[axis].size;
      if (open.size >= 0 || size < 0) continue;
      all_named &= !open.name.empty();
      if (!open.name.empty()) given.sizes.try_emplace(open.name, size);
    }
    if (const auto shape = static_shape(fixed); shape && !all_named) given.shapes[name] = *shape;
  }
}

std::vector<Data> inputs_for(const Graph& b, const Interface& interface,
                             std::span<const Data> of_a) {
  std::vector<Data> inputs;
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    Data& value = inputs.emplace_back(of_a[interface.inputs[i]]);
    if (value.tensor) value.tensor = in_type_of(b.inputs[i], value.tensor);
    for (Tensor& item : value.items) item = in_type_of(b.inputs[i], item);
  }
  return inputs;
}

}  // namespace ulpine::diff
