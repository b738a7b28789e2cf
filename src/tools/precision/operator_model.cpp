#include "tools/precision/operator_model.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/schemas/definitions.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "reference/ops/own.h"
#include "tensor/literal.h"
#include "tools/precision/retype.h"

namespace ulpine::precision {
namespace {

using Shapes = std::vector<Shape>;
using Integers = std::vector<int64_t>;

constexpr int64_t kUsualOpset = 21;
constexpr int64_t kLastOpset = 25;
constexpr int64_t kChannels = 4;

// An input, and its usual shape, given those of the inputs before it.
struct Operand {
  std::string name;
  Shape (*shape)(const Shapes& earlier, const Node& node);
};

int64_t setting(const Node& node, std::string_view name, int64_t usual) {
  const auto* given = node.find<int64_t>(name);
  return given != nullptr ? *given : usual;
}

Shape same(const Shapes& earlier, const Node&) { return earlier[0]; }

Shape like_last(const Shapes& earlier, const Node&) { return earlier.back(); }

Shape channels(const Shapes& earlier, const Node&) {
  if (earlier[0].size() < 2)
    refuse("x needs a batch and channels, and has the shape {}", describe(earlier[0]));
  return {earlier[0][1]};
}

Shape trailing(const Shapes& earlier, const Node& node) {
  const Shape& x = earlier[0];
  const int64_t axis = setting(node, "axis", -1);
  return {x.begin() + std::clamp<int64_t>(axis < 0 ? axis + std::ssize(x) : axis, 0, std::ssize(x)),
          x.end()};
}

Shape right_matrix(const Shapes& earlier, const Node& node) {
  const Shape& x = earlier[0];
  if (x.empty()) return {};
  const int64_t depth = setting(node, "transA", 0) != 0 ? x.front() : x.back();
  return setting(node, "transB", 0) != 0 ? Shape{kChannels, depth} : Shape{depth, kChannels};
}

Shape columns(const Shapes& earlier, const Node& node) {
  if (earlier[1].empty()) return {};
  return {setting(node, "transB", 0) != 0 ? earlier[1].front() : earlier[1].back()};
}

Shape filter(const Shapes& earlier, const Node& node) {
  const int64_t in = channels(earlier, node)[0];
  const int64_t groups = setting(node, "group", 1);
  if (groups < 1 || in % groups != 0) refuse("its {} channels do not make {} groups", in, groups);
  Shape shape = node.op == "Conv" ? Shape{kChannels * groups, in / groups} : Shape{in, kChannels};
  shape.resize(earlier[0].size(), 3);
  if (const auto* kernel = node.find<Integers>("kernel_shape")) {
    shape.resize(2);
    shape.insert(shape.end(), kernel->begin(), kernel->end());
  }
  return shape;
}

Shape filters(const Shapes& earlier, const Node& node) {
  const Shape& w = earlier[1];
  if (w.size() < 2) return {};
  return {node.op == "Conv" ? w[0] : w[1] * setting(node, "group", 1)};
}

struct Recipe {
  Shape x;
  std::vector<Operand> more;            // if empty, each input that it needs is like x
  std::vector<std::string> attributes;  // those that ONNX needs, or that make it worth measuring
  std::string first = "x";
};

Recipe recipe_for(const Spelling& spelling) {
  const std::string& op = spelling.op;
  const Shape row = {1, 32};
  Shape image = {1, kChannels};
  image.resize(2 + spelling.spatial_axes, 6);
  const std::vector<Operand> per_channel = {{"scale", channels}, {"bias", channels}};
  if (op == "MatMul") return {{kChannels, 32}, {{"y", right_matrix}}};
  if (op == "Gemm") return {{kChannels, 32}, {{"y", right_matrix}, {"bias", columns}}};
  if (op == "Attention") return {{1, 1, 8, 16}, {{"k", same}, {"v", like_last}}, {}, "q"};
  if (op == "Conv" || op == "ConvTranspose") return {image, {{"w", filter}, {"bias", filters}}};
  if (op == "BatchNormalization") {
    return {image, {per_channel[0], per_channel[1], {"mean", channels}, {"variance", channels}}};
  }
  if (op == "InstanceNormalization") return {image, per_channel};
  if (op == "GroupNormalization") return {image, per_channel, {"num_groups=2"}};
  if (op == "LayerNormalization") return {row, {{"scale", trailing}, {"bias", trailing}}};
  if (op == "RMSNormalization") return {row, {{"scale", trailing}}};
  if (op == "MaxPool" || op == "AveragePool" || op == "LpPool")
    return {image, {}, {"kernel_shape=2"}};
  if (op == "LRN") return {image, {}, {"size=3"}};
  if (op.starts_with("Global") || op == "MeanVarianceNormalization") return {image};
  if (facts_of(op).kind == OpKind::reduction) return {row, {}, {"axes=-1"}};
  if (op == "CumSum") return {row, {}, {"axis=-1"}};
  if (facts_of(op).kind == OpKind::softmax || op == "LogCumSumExp" || op == "LpNormalization")
    return {row};
  if (op == "DFT") return {{1, 32, 2}};
  if (op == "Mod") return {{2, 2}, {}, {"fmod=1"}};
  return {{2, 2}};
}

class Builder {
 public:
  Builder(const Spelling& spelling, std::span<const std::string> shapes)
      : spelling_(spelling), recipe_(recipe_for(spelling)) {
    node_ = {
        .name = spelling.op, .op = spelling.op, .domain = spelling.domain, .outputs = {"result"}};
    while (!find_definition(node_, opset_) && opset_ <= kLastOpset) ++opset_;
    if (opset_ > kLastOpset) refuse("it is newer than opset {}", kLastOpset);
    definition_ = *find_definition(node_, opset_);
    if (definition_.inputs.empty() || definition_.inputs[0].dtype != DType::undefined) {
      refuse("it takes no floats");
    }
    choose_operands(std::ssize(shapes));
    for (const std::string& text : shapes) take_shape(text);
    if (!given_.contains(0)) given_[0] = recipe_.x;
  }

  OperatorModel build(std::span<const std::string> attributes) {
    for (const auto list : {std::span<const std::string>(recipe_.attributes),
                            std::span(spelling_.attributes), attributes}) {
      for (const std::string& text : list) take_attribute(text);
    }
    OperatorModel result{
        {.graph = {.name = node_.op, .outputs = {{"result"}}}, .opsets = {{"", opset_}}}};
    add_inputs(result.model.graph);
    if (node_.op == "BatchNormalization") result.intervals["variance"] = {.low = 0};
    result.model.graph.nodes = {node_};
    if (spelling_.backward) differentiate(result);
    if (!node_.domain.empty()) result.model.opsets.emplace(node_.domain, 1);
    revalidate(result.model);
    return result;
  }

 private:
  void choose_operands(int64_t shapes_given) {
    operands_ = {{recipe_.first, same}};
    operands_.insert(operands_.end(), recipe_.more.begin(), recipe_.more.end());
    if (!recipe_.more.empty()) return;
    const auto& formal = definition_.inputs;
    const auto searched = [](const FormalInput& input) {
      return !input.optional && input.dtype == DType::undefined;
    };
    const int64_t count = formal[0].variadic
                              ? std::max<int64_t>(shapes_given, 2)
                              : std::ranges::find_if_not(formal, searched) - formal.begin();
    for (int64_t i = 1; i < count; ++i) {
      operands_.push_back({i == 1 ? "y" : i == 2 ? "z" : fmt::format("x{}", i), same});
    }
  }

  void take_shape(std::string_view text) {
    const size_t sign = text.find('=');
    const std::optional<Shape> shape = parse_shape(text.substr(sign + 1));
    if (!shape || element_count(*shape) == 0)
      refuse("--shape {} is not a shape such as 8x128", text);
    std::vector<std::string> names;
    names.reserve(operands_.size());
    for (const Operand& operand : operands_) names.push_back(operand.name);
    size_t index = 0;
    if (sign == text.npos) {
      while (given_.contains(index)) ++index;
    } else {
      const std::string name = lowercase(text.substr(0, sign));
      index = std::ranges::find(names, name) - names.begin();
      for (size_t i = 0;
           index == names.size() && i < std::min(names.size(), definition_.inputs.size()); ++i) {
        if (lowercase(definition_.inputs[i].name) == name) index = i;
      }
      if (name == "dy" && spelling_.backward) index = 0;
    }
    if (index >= names.size())
      refuse("--shape {} fits none of its inputs: {}", text, fmt::join(names, ", "));
    given_[index] = *shape;
  }

  void take_attribute(std::string_view text) {
    std::vector<std::string> names;
    names.reserve(definition_.attributes.size() + definition_.inputs.size());
    for (const auto& [name, like] : definition_.attributes) names.push_back(name);
    for (size_t i = operands_.size(); i < definition_.inputs.size(); ++i)
      names.push_back(definition_.inputs[i].name);
    const size_t sign = text.find('=');
    if (sign == text.npos) refuse("--attr {} is not NAME=VALUE", text);
    const std::string name = read_attribute_name(trim(text.substr(0, sign)), names);
    if (name.empty()) {
      throw InputError(
          fmt::format("it has no attribute \"{}\"", text.substr(0, sign)),
          names.empty() ? "it has none" : fmt::format("it has {}", fmt::join(names, ", ")));
    }
    naming(fmt::format("--attr {}", name), [&] { set(name, text.substr(sign + 1)); });
  }

  void set(const std::string& name, std::string_view text) {
    const auto like = definition_.attributes.find(name);
    if (like == definition_.attributes.end()) {
      constants_[name] = read_numbers(text);
      return;
    }
    const std::string word = lowercase(trim(text));
    if (name == "pads" && (word == "same" || word == "valid")) {
      return set("auto_pad", word == "same" ? "SAME_UPPER" : "VALID");
    }
    if (name == "approximate")
      text = word == "true" ? "tanh" : word == "false" ? "none" : word.c_str();
    Attribute value = read_attribute(text, like->second);
    auto* list = std::get_if<Integers>(&value);
    const bool windowed = definition_.attributes.contains("kernel_shape") && given_[0].size() > 2;
    if (list != nullptr && windowed) {
      const size_t axes = given_[0].size() - 2;
      if (list->size() == 1) list->resize(axes, int64_t{list->front()});
      for (size_t i = 0; name == "pads" && list->size() == axes + i && i < axes; ++i) {
        list->push_back(int64_t{(*list)[i]});
      }
    }
    node_.attributes[name] = std::move(value);
  }

  void add_inputs(Graph& graph) {
    Shapes shapes;
    for (const auto& [name, usual] : operands_) {
      const auto given = given_.find(shapes.size());
      shapes.push_back(given != given_.end() ? given->second : usual(shapes, node_));
      std::vector<Dim> dims;
      for (const int64_t size : shapes.back()) dims.push_back({size});
      graph.inputs.push_back({name, {DType::f32, dims}});
      node_.inputs.push_back(name);
    }
    for (size_t i = operands_.size(); i < definition_.inputs.size(); ++i) {
      const FormalInput& formal = definition_.inputs[i];
      const auto given = constants_.find(formal.name);
      if (given == constants_.end() && !formal.optional) {
        throw InputError(
            fmt::format("it needs a value for \"{}\"", formal.name),
            fmt::format("add --attr {}=VALUE, or write the node as a model", formal.name));
      }
      node_.inputs.push_back(given != constants_.end() ? formal.name : "");
      if (given == constants_.end()) continue;
      const std::vector<double>& values = given->second;
      const bool is_list = values.size() != 1 ||
                           (formal.name.ends_with('s') && formal.name != "axis") ||
                           formal.name == "shape" || formal.name == "K";
      const DType dtype = formal.dtype == DType::undefined ? DType::f32 : formal.dtype;
      graph.initializers.push_back(
          {formal.name,
           Tensor::from_doubles(dtype, is_list ? Shape{std::ssize(values)} : Shape{}, values)});
    }
    while (node_.inputs.back().empty()) node_.inputs.pop_back();
  }

  void differentiate(OperatorModel& result) {
    const std::vector<std::string_view> known = differentiable_operators();
    if (std::ranges::count(known, node_.op) == 0) {
      throw InputError("ulpine does not know its gradient",
                       fmt::format("--backward takes {}", fmt::join(known, ", ")));
    }
    Graph& graph = result.model.graph;
    const bool attends = node_.op == "Attention";
    Type dy = graph.inputs[0].type;
    if (attends && !dy.shape->empty() && !graph.inputs[2].type.shape->empty())
      dy.shape->back() = graph.inputs[2].type.shape->back();
    graph.inputs.push_back({"dy", dy});
    // Where the operator mixes elements, a constant dy would leave little to measure.
    if (!definition_.attributes.contains("axis") && operands_.size() == 1)
      result.intervals["dy"] = {1, 1};
    node_.attributes["op"] = node_.op;
    node_.op = "Gradient";
    node_.domain = kOwnDomain;
    node_.inputs.insert(node_.inputs.begin() + 1, "dy");
    graph.nodes = {node_};
    if (!attends) return;
    graph.nodes.clear();
    graph.outputs.clear();
    for (const Operand& operand : operands_) {
      node_.attributes["wrt"] = int64_t{std::ssize(graph.nodes)};
      node_.name = "d" + operand.name;
      node_.outputs = {node_.name};
      graph.nodes.push_back(node_);
      graph.outputs.push_back({node_.name});
    }
  }

  const Spelling& spelling_;
  Recipe recipe_;
  Node node_;
  int64_t opset_ = kUsualOpset;
  OperatorDefinition definition_;
  std::vector<Operand> operands_;
  std::map<size_t, Shape> given_;
  std::map<std::string, std::vector<double>> constants_;  // inputs that were given as attributes
};

}  // namespace

OperatorModel operator_model(const Spelling& spelling, std::span<const std::string> attributes,
                             std::span<const std::string> shapes) {
  return naming(spelling.op, [&] { return Builder(spelling, shapes).build(attributes); });
}

}  // namespace ulpine::precision
