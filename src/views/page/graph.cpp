#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "ir/types.h"
#include "ir/walk.h"
#include "views/json/document.h"
#include "views/page/extras.h"

namespace ulpine {
namespace {

constexpr size_t kWholeGraph = 16;  // one of up to this many nodes is drawn whole
constexpr size_t kMostAround = 8;   // or else this many are drawn, or all that are marked
constexpr size_t kMostNodes = 60;
constexpr int64_t kMostListed = 8;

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

Json value_json(const Graph& graph, const std::string& name) {
  Json value = {{"name", name}};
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

}  // namespace

std::string graph_of(const Graph& graph, std::span<const size_t> marked) {
  Json nodes = Json::array();
  for (const size_t place : neighbourhood(graph, marked)) {
    const Node& node = graph.nodes[place];
    Json entry = {{"name", node.label()},
                  {"op", node.op},
                  {"marked", std::ranges::count(marked, place) > 0},
                  {"suspect", !marked.empty() && place == marked.back()}};
    for (const char* key : {"attributes", "inputs", "outputs"}) entry[key] = Json::array();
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
  return compact({{"nodes", nodes}, {"total", graph.nodes.size()}});
}

std::string missing_graph(std::string_view problem) { return compact({{"problem", problem}}); }

}  // namespace ulpine
