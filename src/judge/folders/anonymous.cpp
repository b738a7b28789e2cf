#include "judge/folders/anonymous.h"

#include "base/home.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/subgraphs.h"
#include "judge/lineage.h"

namespace ulpine {
namespace {

void hide_home(std::string& name) { name = without_home(name); }

template <typename Map>
void hide_home_in_keys(Map& map) {
  Map renamed;
  for (auto& [name, value] : map) renamed.emplace(without_home(name), std::move(value));
  map = std::move(renamed);
}

void hide_home(Graph& graph) {
  hide_home(graph.name);
  for (ValueInfo& input : graph.inputs) hide_home(input.name);
  for (ValueInfo& output : graph.outputs) hide_home(output.name);
  for (Initializer& weight : graph.initializers) hide_home(weight.name);
  hide_home_in_keys(graph.types);
  for (Node& node : graph.nodes) {
    hide_home(node.name);
    for (std::string& name : node.inputs) hide_home(name);
    for (std::string& name : node.outputs) hide_home(name);
    edit_subgraphs(node, [](Graph& body) { hide_home(body); });
  }
}

// Only its file and its functions have notes: a Graph never takes them in.
SubjectPtr anonymous_subject(const Subject& original) {
  Model model = original.model();
  if (model.functions) model.functions = without_notes(*model.functions);
  hide_home(model.graph);
  for (ValueInfo& weight : model.overridable) hide_home(weight.name);
  return original.changed_to(std::move(model));
}

}  // namespace

Case anonymous(Case test_case) {
  const bool mutant = is_mutant(test_case);
  test_case.subject = anonymous_subject(*test_case.subject);
  for (Sample& sample : test_case.samples) {
    hide_home_in_keys(sample.given.values);
    hide_home_in_keys(sample.given.shapes);
    hide_home_in_keys(sample.given.draws);
  }
  if (!mutant) return test_case;
  const auto lineage = std::make_shared<Lineage>(*test_case.lineage);
  lineage->seed = anonymous_subject(*lineage->seed);
  if (lineage->rewritten) lineage->rewritten = anonymous_subject(*lineage->rewritten);
  for (Mutation& mutation : lineage->mutations) {
    hide_home(mutation.node);
    hide_home(mutation.value);
  }
  lineage->mutant = fingerprint(test_case.subject->model());
  test_case.lineage = lineage;
  return test_case;
}

}  // namespace ulpine
