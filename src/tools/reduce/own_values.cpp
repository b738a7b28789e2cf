#include "tools/reduce/own_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>

#include "base/random.h"
#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/inline_functions.h"
#include "ir/structure.h"
#include "ir/subgraphs.h"
#include "tools/bisect/delta.h"

namespace ulpine {
namespace {

// So few ones and zeros tell nothing, and neither do the places of the zeros in a tensor that a
// report shows whole.
constexpr int64_t kMostSigns = 8;
constexpr int64_t kMostWithKeptZeros = 64;
// Exponents, divisors and bounds, such as 3, 0.5 and 6, are halves up to this.
constexpr double kLargestFormulaConstant = 8;

bool is_commonplace(const Tensor& tensor, bool is_weight) {
  if (is_weight && tensor.rank() == 0) {
    const double x = tensor.double_at(0);
    if (std::abs(x) <= kLargestFormulaConstant && 2 * x == std::round(2 * x)) return true;
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.double_at(i);
    if (std::isfinite(x) && x != 0 && std::abs(x) != 1) return false;
    if (tensor.size() > kMostSigns && x != tensor.double_at(0)) return false;
  }
  return true;
}

// The tensor may be changed.
using Visit = std::function<void(const std::string& name, Tensor&, bool is_weight)>;

void visit_weights(Graph& graph, const Visit& visit) {
  for (auto& [name, value] : graph.initializers) visit(name, value, true);
  for (Node& node : graph.nodes) {
    if (const Tensor before = constant_value(node)) {
      Tensor value = before;
      visit(node.outputs.front(), value, true);
      if (value.bytes() != before.bytes()) node.attributes = {{"value", value}};
    }
    edit_subgraphs(node, [&](Graph& body) { visit_weights(body, visit); });
  }
}

void visit_tensors(Graph& graph, NamedValues& inputs, const Visit& visit) {
  for (const auto& [name, type] : graph.inputs) {
    const auto input = inputs.find(name);
    if (input == inputs.end()) continue;
    if (input->second.tensor) visit(name, input->second.tensor, false);
    for (Tensor& item : input->second.items) visit(name, item, false);
  }
  visit_weights(graph, visit);
}

void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

Names telling_tensors(Graph graph, NamedValues inputs) {
  const std::set<std::string> structural = structural_values(graph);
  Names names;
  visit_tensors(graph, inputs, [&](const std::string& name, const Tensor& tensor, bool is_weight) {
    const bool is_structure = structural.contains(name) && tensor.size() <= kLargestStructure;
    if (!is_structure && !is_commonplace(tensor, is_weight)) add_once(names, name);
  });
  return names;
}

void add_nodes_with_weights(const Graph& graph, Names& names) {
  visit_nodes(graph, [&](const Node& node) {
    if (!attribute_with_weights(node).empty()) add_once(names, node.label());
  });
}

// A fault may need nothing of the values, their order of magnitude, or all to be that large.
enum class Size : uint8_t { near_one, up_to_largest, as_largest };
constexpr std::array kAttempts = {Size::near_one, Size::up_to_largest, Size::as_largest,
                                  Size::near_one, Size::up_to_largest, Size::as_largest};

// Numbers of few digits. They take from the original which signs it has, and the power of two of
// its largest element; and what is not finite stays.
Tensor stand_in(const Tensor& original, Size size, Random& random) {
  std::vector<double> values = original.to_doubles();
  const bool negative = std::ranges::any_of(values, [](double x) { return x < 0; });
  const bool positive = std::ranges::any_of(values, [](double x) { return x > 0; });
  double largest = 0;
  for (const double x : values)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  const int exponent = size == Size::near_one || largest == 0 ? 1 : std::ilogb(largest);
  const auto draw = [&] {
    const int64_t eighths = size == Size::as_largest ? random.between(8, 15) : random.between(1, 8);
    const double x = std::ldexp(static_cast<double>(eighths) / 8, exponent);
    const double sign = negative && (!positive || random.between(0, 1) == 0) ? -1 : 1;
    return sign * (is_float(original.dtype()) ? x : std::ceil(x));
  };
  for (double& x : values) {
    if (original.dtype() == DType::boolean) {
      x = static_cast<double>(random.between(0, 1));
    } else if (std::isfinite(x) && (x != 0 || original.size() > kMostWithKeptZeros)) {
      // An element that the fault needs must not come back by chance, and pass for made up.
      const double drawn = draw();
      x = drawn == x ? 0 : drawn;
    }
  }
  return Tensor::from_doubles(original.dtype(), original.shape(), values);
}

}  // namespace

OwnValues::OwnValues(const Case& original) : any_(true) {
  any_ = !in(original).empty();
  for (const auto& [name, type] : original.subject->graph().inputs) {
    const auto gives = [&](const Sample& sample) { return sample.given.values.contains(name); };
    if (std::ranges::none_of(original.samples, gives)) generated_.insert(name);
  }
  made_up_ = generated_;
}

Names OwnValues::in(const Case& test_case) const {
  if (!any_) return {};
  const Graph graph = without_functions(test_case.subject->model()).graph;
  Names names;
  for (const Sample& sample : test_case.samples) {
    const auto& given = sample.given.values;
    for (const std::string& name : telling_tensors(graph, {given.begin(), given.end()})) {
      if (!made_up_.contains(name)) add_once(names, name);
    }
    for (size_t i = 0; !sample.earlier.empty() && i < graph.inputs.size(); ++i) {
      if (!generated_.contains(graph.inputs[i].name)) add_once(names, graph.inputs[i].name);
    }
  }
  add_nodes_with_weights(graph, names);
  return names;
}

void OwnValues::replace(Specimen specimen, const Criterion& criterion, Runtime& runtime,
                        const TakeSmaller& on_replaced) {
  for (size_t attempt = 0; any_ && attempt < kAttempts.size(); ++attempt) {
    const Draft base(specimen.slice, specimen.backend);
    Names left = telling_tensors(base.model.graph, base.inputs);
    std::erase_if(left, [&](const std::string& name) { return made_up_.contains(name); });
    if (left.empty()) return;

    std::mutex mutex;
    std::map<Choice, std::pair<Specimen, BackendTrial>> accepted;
    const auto still_fails = [&](const Choice& chosen) {
      Draft draft = base;
      visit_tensors(draft.model.graph, draft.inputs, [&](const auto& name, Tensor& tensor, bool) {
        const size_t place = std::ranges::find(left, name) - left.begin();
        Random random(mix(attempt, place));
        if (std::ranges::binary_search(chosen, place)) {
          tensor = stand_in(tensor, kAttempts[attempt], random);
        }
      });
      const std::optional<Specimen> candidate = finish(std::move(draft), runtime);
      if (!candidate || !is_as_convincing(*candidate, specimen)) return false;
      const std::optional<BackendTrial> failure = criterion(*candidate);
      const std::scoped_lock lock(mutex);
      if (failure) accepted.insert({chosen, {*candidate, *failure}});
      return failure.has_value();
    };
    const Choice replaced = take_most(left.size(), left.size(), runtime.concurrency(), still_fails);
    if (replaced.empty()) continue;
    for (const size_t place : replaced) made_up_.insert(left[place]);
    specimen = accepted.at(replaced).first;
    on_replaced(specimen, accepted.at(replaced).second);
  }
}

}  // namespace ulpine
