#include "inputs/dimension_clashes.h"

#include <algorithm>
#include <map>

#include "base/warnings.h"
#include "frontends/onnx/schemas/shapes.h"
#include "inputs/dimensions.h"
#include "ir/types.h"

namespace ulpine {
namespace {

class Lengths {
 public:
  // Gives the clash with an earlier value, if there is one.
  std::optional<std::string> add(const ValueInfo& declared, const Type& actual) {
    const auto& dims = declared.type.shape;
    if (!dims || !actual.shape || dims->size() != actual.shape->size()) return {};
    if (declared.type.sequence) return {};
    std::optional<std::string> clash;
    for (size_t axis = 0; axis < dims->size(); ++axis) {
      const Dim& dim = (*dims)[axis];
      const int64_t size = (*actual.shape)[axis].size;
      if (!is_named(dim) || size < 0) continue;
      const auto& [value, earlier] =
          first_.try_emplace(dim.name, declared.name, size).first->second;
      if (earlier == size || clash) continue;
      clash = fmt::format("dimension \"{}\" is {} in \"{}\", but {} in \"{}\"", dim.name, earlier,
                          value, size, declared.name);
    }
    return clash;
  }

 private:
  std::map<std::string, std::pair<std::string, int64_t>> first_;  // by name: a value and its length
};

bool has_names(const ValueInfo& value) {
  return value.type.shape && std::ranges::any_of(*value.type.shape, is_named);
}

void forget_names(Type& type) {
  if (!type.shape) return;
  for (Dim& dim : *type.shape) dim.name.clear();
}

}  // namespace

void warn_of_clashes(const Model& model, std::span<const Data> inputs,
                     std::span<const Data> outputs) {
  const Graph& graph = model.graph;
  if (outputs.size() != graph.outputs.size()) return;
  Lengths lengths;
  // Those among the inputs were warned of when they were read.
  for (size_t i = 0; i < inputs.size(); ++i) lengths.add(graph.inputs[i], type_of(inputs[i]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto clash = lengths.add(graph.outputs[i], type_of(outputs[i]))) {
      return warn("{}; a runtime may refuse that", *clash);
    }
  }
}

std::optional<std::string> find_clash(const Subject& subject, std::span<const Data> inputs) {
  const std::vector<ValueInfo> declared = subject.declarations();
  if (std::ranges::none_of(declared, has_names)) return {};
  const auto actual = infer_types(subject.model(), inputs);
  Lengths lengths;
  for (const ValueInfo& value : declared) {
    const auto found = actual.find(value.name);
    if (found == actual.end()) continue;
    if (auto clash = lengths.add(value, found->second)) return clash;
  }
  return {};
}

SubjectPtr without_dimension_names(const Subject& subject) {
  Model model = subject.model();
  for (ValueInfo& input : model.graph.inputs) forget_names(input.type);
  for (ValueInfo& output : model.graph.outputs) forget_names(output.type);
  for (auto& [name, type] : model.graph.types) forget_names(type);
  return subject.changed_to(std::move(model));
}

}  // namespace ulpine
