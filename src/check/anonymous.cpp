#include "check/anonymous.h"

#include "base/home.h"
#include "check/lineage.h"
#include "graph/functions.h"
#include "graph/model_family.h"
#include "graph/subgraphs.h"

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
std::shared_ptr<const Model> anonymous_model(const Model& original) {
  const auto model = std::make_shared<Model>(original);
  model->file.clear();
  if (model->functions) model->functions = without_notes(*model->functions);
  hide_home(model->graph);
  for (ValueInfo& weight : model->overridable) hide_home(weight.name);
  return model;
}

}  // namespace

Case anonymous(Case subject) {
  const bool mutant = is_mutant(subject);
  subject.model = anonymous_model(*subject.model);
  for (Sample& sample : subject.samples) {
    hide_home_in_keys(sample.given.values);
    hide_home_in_keys(sample.given.shapes);
    hide_home_in_keys(sample.given.draws);
  }
  if (!mutant) return subject;
  const auto lineage = std::make_shared<Lineage>(*subject.lineage);
  lineage->seed = anonymous_model(*lineage->seed);
  if (lineage->rewritten) lineage->rewritten = anonymous_model(*lineage->rewritten);
  for (Mutation& mutation : lineage->mutations) {
    hide_home(mutation.node);
    hide_home(mutation.value);
  }
  lineage->mutant = fingerprint(*subject.model);
  subject.lineage = lineage;
  return subject;
}

}  // namespace ulpine
