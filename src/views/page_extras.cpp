#include "views/page_extras.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "frontends/onnx/model_io.h"
#include "ir/types.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

using nlohmann::json;

constexpr size_t kWholeGraph = 16;  // one of up to this many nodes is drawn whole
constexpr size_t kMostAround = 8;   // or else this many are drawn, or all that are marked
constexpr size_t kMostNodes = 60;
constexpr size_t kMostGraphs = 200;
constexpr int64_t kMostListed = 8;
constexpr int64_t kProgressPoints = 200;
constexpr int64_t kTestsAtOnce = 10'000;

std::string dumped(const json& value) {
  return value.dump(-1, ' ', true, json::error_handler_t::replace);
}

std::string tensor_text(const Tensor& tensor) {
  if (tensor.size() > kMostListed) return describe(tensor);
  const std::string items = is_float(tensor.dtype())
                                ? fmt::format("{:.4g}", fmt::join(tensor.to_doubles(), ","))
                                : fmt::format("{}", fmt::join(tensor.to_integers(), ","));
  return tensor.rank() == 0 ? items : "[" + items + "]";
}

struct AttributeText {
  std::string operator()(const Tensor& tensor) const { return tensor_text(tensor); }
  std::string operator()(const Type& type) const { return describe(type); }
  std::string operator()(const std::shared_ptr<const Graph>& graph) const {
    std::vector<std::string> ops;
    for (const Node& node : graph->nodes) ops.push_back(node.op);
    return (*this)(ops);
  }
  template <typename Item>
  std::string operator()(const std::vector<Item>& items) const {
    const auto shown = std::span(items).first(std::min<size_t>(items.size(), kMostListed));
    return fmt::format("[{}{}]", fmt::join(shown, ","), shown.size() < items.size() ? ",…" : "");
  }
  std::string operator()(const auto& value) const { return fmt::to_string(value); }
};

std::vector<std::string> names_read(const Node& node) {
  std::vector<std::string> names = captured_names(node);
  names.insert(names.begin(), node.inputs.begin(), node.inputs.end());
  std::erase(names, "");
  return names;
}

bool feeds(const Node& first, const Node& second) {
  const std::vector<std::string> read = names_read(second);
  return std::ranges::find_first_of(first.outputs, read) != first.outputs.end();
}

std::set<size_t> neighbourhood(const Graph& graph, std::span<const size_t> marked) {
  const std::vector<Node>& nodes = graph.nodes;
  const auto last = marked.last(std::min(marked.size(), kMostNodes));
  std::vector<size_t> queue(last.rbegin(), last.rend());
  if (nodes.size() <= kWholeGraph || queue.empty()) {
    for (size_t i = 0; i < std::min(nodes.size(), kWholeGraph); ++i) queue.push_back(i);
    return {queue.begin(), queue.end()};
  }
  std::set<size_t> shown(queue.begin(), queue.end());
  for (size_t next = 0; next < queue.size(); ++next) {
    const Node& centre = nodes[queue[next]];
    for (size_t i = 0; i < nodes.size() && shown.size() < kMostAround; ++i) {
      const bool touches = feeds(nodes[i], centre) || feeds(centre, nodes[i]);
      if (touches && shown.insert(i).second) queue.push_back(i);
    }
  }
  return shown;
}

json value_json(const Graph& graph, const std::string& name) {
  json value = {{"name", name}};
  const auto weight = std::ranges::find(graph.initializers, name, &Initializer::name);
  if (weight != graph.initializers.end()) value["constant"] = tensor_text(weight->value);
  if (const auto type = graph.types.find(name); type != graph.types.end()) {
    value["type"] = describe(type->second);
  }
  for (const auto& [end, ports] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
    const auto port = std::ranges::find(*ports, name, &ValueInfo::name);
    if (port == ports->end()) continue;
    value[end] = true;
    value.emplace("type", describe(port->type));
  }
  return value;
}

// A reduced model may have lost the suspect's name, but it keeps its operator.
std::vector<size_t> place_of(const Model& model, const std::string& op, const std::string& label) {
  const std::vector<Node>& nodes = model.graph.nodes;
  std::vector<size_t> places;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].op != op) continue;
    if (nodes[i].label() == label) return {i};
    places = {i};
  }
  return places;
}

std::string finding_graph(const Store& store, const Finding& finding) {
  try {
    const Model model = load_model(store.folder() / finding.path() / "model.onnx");
    // Reduction cuts a model off at its suspect.
    const size_t nodes = model.graph.nodes.size();
    return graph_of(model, nodes > 0 ? std::vector{nodes - 1} : std::vector<size_t>());
  } catch (const std::runtime_error& error) {
    return dumped({{"problem", error.what()}});
  }
}

// So far, at even steps: tests, those that failed, and those that made a pass do something new.
json progress_of(Store& store) {
  const int64_t total = store.totals().tests;
  const int64_t step = std::max<int64_t>(total / kProgressPoints, 1);
  std::array<int64_t, 3> counts{};
  json points = json::array({counts});
  for (std::vector<TestRecord> tests = store.tests_from(0, kTestsAtOnce); !tests.empty();
       tests = store.tests_from(tests.back().number + 1, kTestsAtOnce)) {
    for (const TestRecord& test : tests) {
      counts[1] += test.finding.empty() ? 0 : 1;
      counts[2] += test.kept ? 1 : 0;
      ++counts[0];
      if (counts[0] % step == 0 || counts[0] == total) points.push_back(counts);
    }
  }
  return points;
}

}  // namespace

std::string graph_of(const Model& model, std::span<const size_t> marked) {
  const Graph& graph = model.graph;
  json nodes = json::array();
  for (const size_t place : neighbourhood(graph, marked)) {
    const Node& node = graph.nodes[place];
    json entry = {{"name", node.label()},
                  {"op", node.op},
                  {"marked", std::ranges::count(marked, place) > 0},
                  {"suspect", !marked.empty() && place == marked.back()}};
    for (const char* key : {"attributes", "inputs", "outputs"}) entry[key] = json::array();
    for (const auto& [name, value] : node.attributes) {
      entry["attributes"].push_back(name + " = " + std::visit(AttributeText(), value));
    }
    for (const std::string& name : names_read(node))
      entry["inputs"].push_back(value_json(graph, name));
    for (const std::string& name : node.outputs) {
      if (!name.empty()) entry["outputs"].push_back(value_json(graph, name));
    }
    nodes.push_back(std::move(entry));
  }
  return dumped({{"nodes", nodes}, {"total", graph.nodes.size()}});
}

PageExtras bisect_extras(const BisectReport& report, const Case& test_case, Runtime& runtime) {
  PageExtras extras;
  for (const Bisection& search : report.searches) {
    extras.pictures.push_back(picture_of(report.model, test_case, search.trials.front(), runtime));
    for (const Suspect& suspect : search.suspects) {
      extras.graphs.push_back(graph_of(search.subject->model(), suspect.group));
    }
  }
  return extras;
}

PageExtras reduce_extras(const ReduceReport& report, Runtime& runtime) {
  if (!report.reduction) return {};
  const Reduction& reduction = *report.reduction;
  const Model& model = reduction.test_case.subject->model();
  const Node suspect = reduction.suspect.value_or(Node());
  return {{picture_of(report.folder, reduction.test_case, reduction.failure, runtime)},
          {graph_of(model, place_of(model, suspect.op, suspect.label()))}};
}

PageExtras campaign_extras(Store& store) {
  PageExtras extras{.progress = dumped(progress_of(store))};
  for (const Finding& finding : store.findings()) {
    if (extras.graphs.size() < kMostGraphs) extras.graphs.push_back(finding_graph(store, finding));
  }
  return extras;
}

}  // namespace ulpine
