#include <fmt/ranges.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "base/text.h"
#include "frontends/onnx/annotations.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/proto/proto.h"

// ONNX's printer rounds floats to six digits, and leaves out the elements of most types.
namespace ulpine {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string identifier(std::string_view name) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  const bool bare = !name.empty() && std::ranges::all_of(name, plain) &&
                    !std::isdigit(static_cast<unsigned char>(name.front()));
  return bare ? std::string(name) : in_quotes(name);
}

template <typename Range, typename Print>
std::string listed(const Range& items, const Print& print, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  texts.reserve(std::size(items));
  for (const auto& item : items) texts.push_back(print(item));
  return fmt::to_string(fmt::join(texts, separator));
}

template <typename Proto>
std::string printed(const Proto& proto) {
  constexpr int kExactDigits = 17;
  std::ostringstream text;
  text.precision(kExactDigits);
  text << proto;
  return text.str();
}

// The shortest that reads back the same, and never as an integer.
template <typename Float>
std::string number(Float value) {
  // ONNX's parser takes a subnormal number only if its digits are exact.
  if (std::fpclassify(value) == FP_SUBNORMAL) return fmt::format("{:.767g}", double{value});
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string elements(const Tensor& tensor) {
  const auto all = [](const Tensor& from, auto element) {
    return std::span(from.data<const decltype(element)>(), from.size());
  };
  const auto plain = [](auto value) { return fmt::to_string(value); };
  const DType dtype = tensor.dtype();
  if (dtype == DType::f32) return listed(all(tensor, float{}), number<float>);
  if (dtype == DType::f64) return listed(all(tensor, double{}), number<double>);
  if (dtype == DType::u64) return listed(all(tensor, uint64_t{}), plain);
  // The syntax has the other floats as bit patterns, and the narrowest types as packed bytes.
  Tensor stored = packed(tensor);
  if (is_float(dtype)) stored = stored.reinterpreted(size_of(dtype) == 2 ? DType::u16 : DType::u8);
  return listed(stored.to_integers(), plain);
}

std::string tensor_type(const Tensor& tensor) {
  const auto code = static_cast<onnx::TensorProto::DataType>(tensor.dtype());
  return lowercase(onnx::TensorProto::DataType_Name(code)) +
         (tensor.rank() == 0 ? "" : describe(tensor.shape()));
}

std::string value_info(const ValueInfo& value) {
  const std::string type = printed(export_type(value.type));
  return type.empty() ? in_quotes(value.name) : fmt::format("{} {}", type, identifier(value.name));
}

std::string graph_text(const Graph& graph, std::span<const ValueInfo> inputs,
                       const std::string& indent, std::span<const ValueInfo> annotations = {});

struct AttributePrinter {
  const std::string& indent;

  std::string operator()(int64_t value) const { return fmt::format("int = {}", value); }
  std::string operator()(float value) const { return "float = " + number(value); }
  std::string operator()(const std::string& value) const { return "string = " + in_quotes(value); }
  std::string operator()(const Tensor& value) const {
    return fmt::format("tensor = {} {{{}}}", tensor_type(value), elements(value));
  }
  std::string operator()(const std::shared_ptr<const Graph>& value) const {
    return "graph = " + graph_text(*value, value->inputs, indent);
  }
  std::string operator()(const Type& value) const {
    return "type_proto = " + printed(export_type(value));
  }
  std::string operator()(const std::vector<int64_t>& values) const {
    return fmt::format("ints = [{}]", fmt::join(values, ", "));
  }
  std::string operator()(const std::vector<float>& values) const {
    return fmt::format("floats = [{}]", listed(values, number<float>));
  }
  std::string operator()(const std::vector<std::string>& values) const {
    return fmt::format("strings = [{}]", listed(values, in_quotes));
  }
};

std::string node_text(const Node& node, const std::string& indent) {
  const std::string attributes = listed(node.attributes, [&](const auto& attribute) {
    return attribute.first + ": " + std::visit(AttributePrinter{indent}, attribute.second);
  });
  return fmt::format(
      "{}{}{} = {}{} {}({})\n", indent, node.name.empty() ? "" : "[" + identifier(node.name) + "] ",
      listed(node.outputs, identifier), node.domain.empty() ? "" : node.domain + ".", node.op,
      attributes.empty() ? "" : "<" + attributes + "> ", listed(node.inputs, identifier));
}

std::string graph_text(const Graph& graph, std::span<const ValueInfo> inputs,
                       const std::string& indent, std::span<const ValueInfo> annotations) {
  const std::string inner = indent + "  ";
  std::string text =
      fmt::format("{} ({}) => ({})", identifier(graph.name.empty() ? "main" : graph.name),
                  listed(inputs, value_info), listed(graph.outputs, value_info));
  std::vector<std::string> entries;
  entries.reserve(graph.initializers.size() + annotations.size());
  for (const auto& [name, value] : graph.initializers) {
    entries.push_back(
        fmt::format("{} {} = {{{}}}", tensor_type(value), identifier(name), elements(value)));
  }
  std::ranges::transform(annotations, std::back_inserter(entries), value_info);
  if (!entries.empty()) text += fmt::format("\n{}<{}>", inner, fmt::join(entries, ",\n " + inner));
  text += " {\n";
  for (const Node& node : graph.nodes) text += node_text(node, inner);
  return text + indent + "}";
}

}  // namespace

std::string model_to_text(const Model& model) {
  // The binary form decides the IR version, and which initializers stay inputs.
  const onnx::ModelProto outline = export_model(model, [](const Tensor&, onnx::TensorProto&) {});
  std::vector<ValueInfo> inputs;
  for (const auto& input : outline.graph().input()) {
    inputs.push_back({input.name(), import_type(input.type())});
  }
  const std::string opsets = listed(model.opsets, [](const auto& opset) {
    return fmt::format("{} : {}", in_quotes(opset.first), opset.second);
  });
  std::string text =
      fmt::format("<ir_version: {}, opset_import: [{}]>\n{}\n", outline.ir_version(), opsets,
                  graph_text(model.graph, inputs, "", annotations_of(model)));
  for (const onnx::FunctionProto& function : outline.functions()) text += printed(function) + "\n";
  return text;
}

}  // namespace ulpine
