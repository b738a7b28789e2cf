#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/schemas/shapes.h"
#include "frontends/onnx/value_io.h"
#include "inputs/arguments.h"
#include "inputs/dimensions.h"
#include "inputs/inputs.h"
#include "ir/types.h"
#include "tensor/literal.h"
#include "tensor/narrow_types.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDimFlag = "--dim ";
constexpr const char* kGenerateHint = "leave out --input to have ulpine generate one";

bool suits(const Data& value, const Type& type) {
  if (value.kind == Data::Kind::none) return type.optional;
  if (type.sequence != (value.kind == Data::Kind::sequence)) return false;
  if (!type.sequence) return value.tensor.dtype() == type.dtype && fits(value.tensor.shape(), type);
  // Exporters often declare the shape of one item for all.
  return std::ranges::all_of(value.items, [&](auto& item) { return item.dtype() == type.dtype; });
}

// Collects one set of inputs, and remembers who fixed each named dimension.
class Collector {
 public:
  Collector(const Slots& slots, const fs::path& source) : slots_(slots), model_(source.string()) {}

  void add_dim(const std::string& argument) {
    const size_t equals = argument.rfind('=');
    const auto size = parse_shape(std::string_view(argument).substr(equals + 1));
    if (equals == std::string::npos || !size || size->size() != 1) {
      refuse("--dim takes NAME=SIZE, such as batch=4, not \"{}\"", argument);
    }
    const std::string name(trim(argument.substr(0, equals)));
    const std::vector<std::string> names = dimension_names(slots_.infos);
    if (std::ranges::count(names, name) == 0) {
      throw InputError(fmt::format("no input of {} has a dimension \"{}\"", model_, name),
                       names.empty()
                           ? "its dimensions have no names; use --shape"
                           : fmt::format("did you mean \"{}\"?", nearest_match(name, names)));
    }
    fix_size(name, size->front(), kDimFlag + argument);
  }

  void add_shape(const std::string& argument) {
    const size_t equals = argument.rfind('=');
    const auto shape = parse_shape(std::string_view(argument).substr(equals + 1));
    if (!shape || (equals == std::string::npos && slots_.positional != 1)) {
      refuse("--shape takes NAME=SHAPE, such as x=1x3x224x224, not \"{}\"", argument);
    }
    const ValueInfo& input =
        equals == std::string::npos ? slots_.infos.front() : slots_.at(argument.substr(0, equals));
    if (!fits(*shape, input.type)) {
      refuse("{}, but --shape gives {}", needs(input), describe(*shape));
    }
    fix_shape(input, *shape, "--shape " + argument);
  }

  void add_value(const std::string& name, const Argument& argument, const char* hint) {
    const ValueInfo& input = slots_.at(name);
    Data value = argument.value;
    if (value.kind == Data::Kind::tensor && fits(value.tensor.shape(), input.type) &&
        !input.type.sequence) {
      value.tensor = converted_exactly(value.tensor, input.type.dtype);
      hint = "nothing is rounded: give it in that type";
    }
    if (!suits(value, input.type)) {
      throw InputError(
          fmt::format("{}, but {} holds {}", needs(input), argument.origin, describe(value)), hint);
    }
    if (value.kind == Data::Kind::tensor) fix_shape(input, value.tensor.shape(), argument.origin);
    given.values.emplace(name, std::move(value));
  }

  GivenInputs given;

 private:
  std::string needs(const ValueInfo& input) const {
    return fmt::format("input \"{}\" of {} needs {}", input.name, model_, describe(input.type));
  }

  void fix_size(const std::string& name, int64_t size, const std::string& origin) {
    const int64_t earlier = given.sizes.emplace(name, size).first->second;
    const std::string& fixed_by = origins_.emplace(name, origin).first->second;
    if (earlier == size) return;
    const std::string clash = fmt::format("dimension \"{}\" of {} is {} in {}, but {} in {}", name,
                                          model_, earlier, fixed_by, size, origin);
    // --dim speaks of the name itself. Inputs may differ, as exporters reuse names.
    if (fixed_by.starts_with(kDimFlag)) throw InputError(clash);
    warn("{}; a runtime may refuse that", clash);
  }

  void fix_shape(const ValueInfo& input, const Shape& shape, const std::string& origin) {
    const Shape& earlier = given.shapes.emplace(input.name, shape).first->second;
    if (earlier != shape) {
      refuse("--shape gives input \"{}\" the shape {}, but {} has {}", input.name,
             describe(earlier), origin, describe(shape));
    }
    for (size_t axis = 0; input.type.shape && axis < shape.size(); ++axis) {
      const Dim& dim = (*input.type.shape)[axis];
      if (is_named(dim)) fix_size(dim.name, shape[axis], origin);
    }
  }

  const Slots& slots_;
  std::string model_;
  std::map<std::string, std::string> origins_;
};

Slots input_slots(const Model& model) {
  std::vector<ValueInfo> infos = model.graph.inputs;
  infos.insert(infos.end(), model.overridable.begin(), model.overridable.end());
  return {"input", std::move(infos), model.graph.inputs.size()};
}

Arguments read_stored_inputs(const fs::path& data_set, const Slots& slots, const Arguments& given) {
  std::vector<fs::path> files = numbered_files(data_set, "input");
  if (files.empty()) return {};
  // Only by its name does a file replace an initializer.
  const size_t initializers = std::ranges::count_if(files, [&](const fs::path& file) {
    return place_named_in(file, slots.infos, slots.positional).has_value();
  });
  if (files.size() - initializers != slots.positional) {
    refuse("the model has {} inputs, but {} holds {}", slots.positional, data_set.string(),
           files.size() - initializers);
  }
  if (files.size() > slots.infos.size()) refuse("{} holds an input twice", data_set.string());
  files = arrange_by_name(files, slots.infos);
  Arguments stored;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [name, type] = slots.infos[i];
    if (files[i].empty() || given.contains(name)) continue;
    stored[name] = {read_value(files[i], type), files[i].string()};
  }
  return stored;
}

SubjectPtr with_initializer(const Subject& subject, std::string_view name, Tensor value) {
  Model model = subject.model();
  const auto found = std::ranges::find(model.graph.initializers, name, &Initializer::name);
  if (found == model.graph.initializers.end()) refuse("the model has no initializer \"{}\"", name);
  found->value = std::move(value);
  // The old value may have decided shapes.
  for (auto& [key, type] : model.graph.types) type.shape.reset();
  naming(fmt::format("with the given \"{}\"", name), [&] { return validate_model(model); });
  return subject.changed_to(std::move(model));
}

void apply_overrides(SubjectPtr& subject, std::vector<GivenInputs>& sets) {
  const SubjectPtr original = subject;
  const Model& model = original->model();
  for (const ValueInfo& input : model.overridable) {
    const auto gives = [&](const GivenInputs& set) { return set.values.contains(input.name); };
    const auto first = std::ranges::find_if(sets, gives);
    if (first == sets.end()) continue;
    const Tensor value = first->values.at(input.name).tensor;
    for (GivenInputs& set : sets) {
      const Tensor other = set.values[input.name].tensor;
      if (!other || !std::ranges::equal(std::span(value.bytes(), value.byte_size()),
                                        std::span(other.bytes(), other.byte_size()))) {
        refuse("initializer \"{}\" must have one value in all iterations", input.name);
      }
      set.values.erase(input.name);
    }
    subject = with_initializer(*subject, input.name, value);
  }
}

}  // namespace

std::vector<GivenInputs> bind_inputs(SubjectPtr& subject, const fs::path& source,
                                     const InputOptions& options) {
  const Model& model = subject->model();
  const Slots slots = input_slots(model);
  const std::vector<Arguments> given = read_arguments(options.values, slots);
  std::vector<fs::path> folders = data_sets(source);
  const auto is_given = [&](const ValueInfo& input) { return given.front().contains(input.name); };
  if (!options.values.empty() && std::ranges::all_of(model.graph.inputs, is_given)) folders.clear();
  if (given.size() > 1 && folders.size() > 1 && given.size() != folders.size()) {
    refuse("{} has {} data sets, but --input gives {}", source.string(), folders.size(),
           given.size());
  }

  std::vector<GivenInputs> sets;
  for (size_t i = 0; i < std::max(given.size(), folders.size()); ++i) {
    Collector collector(slots, source);
    for (const std::string& argument : options.dims) collector.add_dim(argument);
    for (const std::string& argument : options.shapes) collector.add_shape(argument);
    const Arguments& arguments = given[i % given.size()];
    for (const auto& [name, value] : arguments) collector.add_value(name, value, kGenerateHint);
    if (!folders.empty()) {
      for (const auto& [name, value] :
           read_stored_inputs(folders[i % folders.size()], slots, arguments)) {
        collector.add_value(name, value, "name the model's file to leave its folder's data out");
      }
    }
    sets.push_back(std::move(collector.given));
  }
  apply_overrides(subject, sets);
  return sets;
}

std::vector<std::string> missing_inputs(const Model& model, const GivenInputs& given) {
  std::vector<std::string> names;
  for (const ValueInfo& input : model.graph.inputs) {
    if (!given.values.contains(input.name)) names.push_back(input.name);
  }
  return names;
}

std::vector<std::vector<Data>> bind_outputs(SubjectPtr& subject,
                                            std::span<const std::string> arguments) {
  const Graph& graph = subject->graph();
  std::vector<ValueInfo> infos = graph.outputs;
  const PlacesByName outputs = places_by_name(graph.outputs);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const auto type = graph.types.find(name);
      if (type != graph.types.end() && !outputs.contains(name))
        infos.push_back({name, type->second});
    }
  }
  const Slots slots{"output", std::move(infos), graph.outputs.size()};
  const std::vector<Arguments> given = read_arguments(arguments, slots);
  const bool by_names =
      !given.front().empty() && std::ranges::all_of(arguments, [&](const std::string& argument) {
        return slots.name_length_in(argument) > 0 || is_bundle(argument) ||
               is_bundle(argument.substr(argument.find('=') + 1));
      });
  std::vector<ValueInfo> shown;
  for (size_t i = 0; i < slots.infos.size(); ++i) {
    const bool needed = i < slots.positional && !by_names;
    if (needed || given.front().contains(slots.infos[i].name)) shown.push_back(slots.infos[i]);
  }
  std::vector<std::vector<Data>> sets;
  for (const Arguments& set : given) {
    std::vector<Data>& values = sets.emplace_back();
    for (const ValueInfo& output : shown) {
      const auto found = set.find(output.name);
      if (found == set.end()) {
        throw InputError(
            fmt::format("nothing is given for the output \"{}\"", output.name),
            fmt::format("give --got once for each of the model's {} outputs, in order, "
                        "or name those that you have",
                        slots.positional));
      }
      values.push_back(found->second.value);
    }
  }
  if (!std::ranges::equal(shown, graph.outputs, {}, &ValueInfo::name, &ValueInfo::name)) {
    Model model = subject->model();
    model.graph.outputs = std::move(shown);
    subject = subject->changed_to(std::move(model));
  }
  return sets;
}

}  // namespace ulpine
