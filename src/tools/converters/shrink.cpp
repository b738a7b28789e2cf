#include "tools/converters/shrink.h"

#include <algorithm>

#include "base/error.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "judge/fallback.h"
#include "tools/bisect/delta.h"
#include "tools/compare/interface.h"
#include "tools/compare/side.h"

namespace ulpine::diff {
namespace {

const Settings kOnePart{.a_name = "the model", .b_name = "the converted model", .effects = 0};

Case case_of(const Slice& part) {
  return {part.subject, {sample_of(part.subject->model(), part.inputs)}};
}

NodeSet places_of(const Side& side, const Place& place) {
  NodeSet nodes;
  for (const size_t at : side.all()) {
    if (std::ranges::count(place.nodes, side.node(at).index, &NamedNode::index) > 0)
      nodes.push_back(at);
  }
  return nodes;
}

// With the nodes that make its constants, which the converter may have got wrong.
NodeSet with_constants(const Side& side, const NodeSet& nodes) {
  Names constants;
  std::ranges::copy_if(side.needs(nodes), std::back_inserter(constants),
                       [&](const std::string& name) { return !side.varies(name); });
  const NodeSet makers = side.ancestors(constants, [&](const std::string& name) {
    const Node* maker = side.maker(name);
    return side.varies(name) || (maker != nullptr && is_kind(*maker, OpKind::measure));
  });
  return unite(nodes, makers);
}

// Null if a name is taken, or a subgraph may read it.
SubjectPtr with_inputs_renamed(const Subject& subject,
                               const std::map<std::string, std::string>& names) {
  Model model = subject.model();
  Graph& graph = model.graph;
  if (std::ranges::any_of(graph.nodes, has_subgraph)) return nullptr;
  std::set<std::string> taken;
  for (const Initializer& weight : graph.initializers) taken.insert(weight.name);
  for (const Node& node : graph.nodes) taken.insert(node.outputs.begin(), node.outputs.end());
  std::map<std::string, std::string> renamed;
  for (ValueInfo& input : graph.inputs) {
    const auto name = names.find(input.name);
    if (name == names.end() || !taken.insert(name->second).second) return nullptr;
    graph.types.erase(input.name);
    input.name = renamed.insert(*name).first->second;
  }
  for (Node& node : graph.nodes) {
    for (std::string& name : node.inputs) name = renamed.contains(name) ? renamed[name] : name;
  }
  return subject.changed_to(std::move(model));
}

std::optional<FailingPair> if_it_differs(const Slice& a, const SubjectPtr& b, Verdict verdict,
                                         Runtime& runtime) {
  if (!b) return {};
  try {
    ModelPair pair = compare_with(case_of(a), b, kOnePart, runtime);
    if (pair.result.verdict == verdict) return FailingPair{std::move(pair), a.inputs};
  } catch (const InputError&) {
    return {};  // as where B's input is in another layout
  }
  return {};
}

// B's values on A's inputs, as far as it runs.
NamedValues values_of_b(const Side& a, const Side& b, std::span<const Data> inputs) {
  const Interface interface = pair_interfaces(a.graph(), b.graph(), {}, {});
  NamedValues values = b.start(inputs_for(b.graph(), interface, inputs));
  try {
    for (const size_t place : b.live()) b.run_node(place, among(values), values);
  } catch (const InputError&) {
    return values;
  }
  return values;
}

}  // namespace

FailingPair with_failing_inputs(ModelPair pair, const Case& test_case) {
  const std::vector<Difference>& differences = pair.result.differences;
  std::vector<Data> inputs = differences.empty() ? inputs_of(test_case, test_case.samples.front())
                                                 : differences.front().inputs;
  return {std::move(pair), std::move(inputs)};
}

FailingPair cut_to_difference(const FailingPair& whole, Runtime& runtime) {
  if (whole.pair.result.differences.empty()) return whole;
  const Difference& difference = whole.pair.result.differences.front();
  if (difference.a.nodes.empty() || difference.b.nodes.empty()) return whole;
  const Side a(*whole.pair.a, runtime_fallback(runtime.pool()));
  const Side b(*whole.pair.b, runtime_fallback(runtime.pool()));
  const NamedValues of_a = a.run(a.live(), a.start(whole.inputs), {});
  const NamedValues of_b = values_of_b(a, b, whole.inputs);
  const Names a_end = {difference.a.value};
  const Names b_end = {difference.b.value};

  const NodeSet a_nodes = with_constants(a, places_of(a, difference.a));
  const NodeSet b_nodes = with_constants(b, places_of(b, difference.b));
  const auto is_known = [&](const std::string& name) { return of_b.contains(name); };
  if (std::ranges::all_of(b.needs(b_nodes), is_known)) {
    const SubjectPtr segment =
        with_inputs_renamed(*b.cut(b_nodes, b_end, of_b).subject, difference.sources);
    const Slice of_first = a.cut(a_nodes, a_end, of_a);
    if (auto found = if_it_differs(of_first, segment, difference.verdict, runtime)) return *found;
  }
  return if_it_differs(a.cut(a.ancestors(a_end), a_end, of_a),
                       b.cut(b.ancestors(b_end), b_end, of_b).subject, difference.verdict, runtime)
      .value_or(whole);
}

FailingPair shrink_through(const FailingPair& whole, const std::string& command, Runtime& runtime,
                           const std::function<bool()>& stop) {
  const Side a(*whole.pair.a, runtime_fallback(runtime.pool()));
  const NamedValues values = a.run(a.live(), a.start(whole.inputs), {});
  const Comparison& original = whole.pair.result;
  const std::string symptom = symptom_of(whole.pair);
  FailingPair best = whole;
  const auto still_fails = [&](const NodeSet& nodes) {
    if (nodes.empty() || stop()) return false;
    const Slice part = a.cut(nodes, a.gives(nodes), values);
    ModelPair pair;
    try {
      pair = compare_through(case_of(part), command, kOnePart, runtime);
    } catch (const InputError&) {
      return false;
    }
    if (pair.result.verdict != original.verdict) return false;
    if (original.differences.empty() && symptom_of(pair) != symptom) return false;
    best = {std::move(pair), part.inputs};
    return true;
  };

  NodeSet nodes = a.live();
  if (!original.differences.empty()) {
    const Place& place = original.differences.front().a;
    const NodeSet segment = with_constants(a, places_of(a, place));
    if (segment != nodes && still_fails(segment)) nodes = segment;
  }
  take_most(nodes.size(), (nodes.size() + 1) / 2, 1, [&](const Choice& gone) {
    NodeSet removed;
    for (const size_t i : gone) removed.push_back(nodes[i]);
    return still_fails(subtract(nodes, removed));
  });
  return best;
}

}  // namespace ulpine::diff
