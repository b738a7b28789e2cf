#include "frontends/onnx/schemas/node_inference.h"

#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <cctype>
#include <deque>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/signatures.h"
#include "ir/limits.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"

namespace ulpine {
namespace {

using onnx::TensorProto;
using onnx::TensorShapeProto;
using onnx::TypeProto;

// Inference reads shapes, axes and splits, never weights.
constexpr int64_t kLargestRead = 4096;

// Schemas look only at the signature of a subgraph, and the shape of a large tensor.
onnx::NodeProto export_outline(Node node) {
  edit_subgraphs(node, [](Graph& graph) {
    graph = Graph{.inputs = std::move(graph.inputs), .outputs = std::move(graph.outputs)};
  });
  return export_node(node, [](const Tensor& tensor, TensorProto& proto) {
    if (tensor.size() <= kLargestRead) embed_elements(tensor, proto);
  });
}

// "[ShapeInferenceError] Cause\n" gives "Cause".
std::string_view cause_of(const std::exception& error) {
  std::string_view text = error.what();
  if (text.starts_with('[')) text.remove_prefix(text.find(']') + 1);
  return trim(text);
}

// What ONNX's checker lets through, although its inference or a backend would crash on it.
void verify_more(const Node& node, const onnx::OpSchema& schema) {
  const auto& formal = schema.inputs();
  if (!formal.empty() && formal.back().GetOption() == onnx::OpSchema::Variadic &&
      std::find(node.inputs.begin() + std::min(formal.size() - 1, node.inputs.size()),
                node.inputs.end(), "") != node.inputs.end()) {
    refuse("an input that it needs is left out");
  }
  // Inference says so only where it knows the shape.
  if (is_op(node, "Split") && schema.SinceVersion() >= 18 &&
      (node.inputs.size() > 1 && !node.inputs[1].empty()) ==
          node.attributes.contains("num_outputs")) {
    refuse("it needs either the input split or the attribute num_outputs");
  }
}

void verify_attributes(const Node& node) {
  const int64_t* block = node.find<int64_t>("blocksize");
  if (block != nullptr && *block > INT32_MAX) refuse("its blocksize {} is too large", *block);
  const int64_t* batch = node.find<int64_t>("batch_dims");
  if (batch != nullptr && (*batch < 0 || *batch > INT32_MAX)) {
    refuse("its batch_dims {} is out of range", *batch);
  }
}

// ONNX's inference checks this too, but crashes if the first ellipsis stands for nothing.
void verify_ellipses(std::string_view equation, std::span<const Known> inputs) {
  equation = equation.substr(0, equation.find("->"));
  std::optional<int64_t> width;
  for (const Known& input : inputs) {
    const std::string_view term = equation.substr(0, equation.find(','));
    equation.remove_prefix(std::min(term.size() + 1, equation.size()));
    if (!input.type.shape || term.find("...") == std::string_view::npos) continue;
    const int64_t own =
        std::ssize(*input.type.shape) -
        std::ranges::count_if(term, [](unsigned char c) { return std::isalpha(c); });
    if (width && *width != own)
      refuse("its ellipses stand for {} and for {} dimensions", *width, own);
    width = own;
  }
}

// Values on which ONNX's inference would crash.
void verify_operands(const Node& node, std::span<const Known> inputs) {
  const std::string* equation =
      is_op(node, "Einsum") ? node.find<std::string>("equation") : nullptr;
  if (equation != nullptr) verify_ellipses(*equation, inputs);
  if (inputs.size() < 2 || !inputs[1].value) return;
  const Tensor& second = inputs[1].value;
  if (is_op(node, "SplitToSequence") && second.rank() == 0 && second.integer_at(0) < 1) {
    refuse("it cannot split into parts of {}", second.integer_at(0));
  }
  if (is_op(node, "OneHot") && second.size() == 0) refuse("its depth is empty");
}

class Subgraph final : public onnx::GraphInferencer {
 public:
  Subgraph(const Graph& graph, const SubgraphTypes& infer) : graph_(graph), infer_(infer) {}

  std::vector<const TypeProto*> doInferencing(const std::vector<const TypeProto*>& inputs,
                                              const std::vector<const TensorProto*>&) override {
    if (inputs.size() != graph_.inputs.size()) {
      refuse("its subgraph takes {} inputs, not {}", graph_.inputs.size(), inputs.size());
    }
    std::vector<Type> types;
    types.reserve(inputs.size());
    for (const TypeProto* type : inputs) types.push_back(type ? import_type(*type) : Type{});
    std::vector<const TypeProto*> outputs;
    for (const Type& type : infer_(graph_, types)) {
      complete &= type.dtype != DType::undefined;
      outputs.push_back(&outputs_.emplace_back(export_type(type)));
    }
    return outputs;
  }

  bool complete = true;

 private:
  const Graph& graph_;
  const SubgraphTypes& infer_;
  std::deque<TypeProto> outputs_;
};

class Context final : public onnx::InferenceContext {
 public:
  Context(const Node& node, std::span<const Known> inputs, const SubgraphTypes& subgraph_types)
      : node_(node),
        proto_(export_outline(node)),
        inputs_(inputs),
        subgraph_types_(subgraph_types),
        output_types_(node.outputs.size()) {
    for (const Known& input : inputs) input_types_.push_back(export_type(input.type));
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = std::ranges::find(proto_.attribute(), name, &onnx::AttributeProto::name);
    return found == proto_.attribute().end() ? nullptr : &*found;
  }
  size_t getNumInputs() const override { return inputs_.size(); }
  size_t getNumOutputs() const override { return output_types_.size(); }
  const TypeProto* getInputType(size_t index) const override {
    return node_.inputs.at(index).empty() ? nullptr : &input_types_[index];
  }
  TypeProto* getOutputType(size_t index) override { return &output_types_.at(index); }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override { return nullptr; }
  const TensorShapeProto* getSymbolicInput(size_t) const override { return nullptr; }

  const TensorProto* getInputData(size_t index) const override {
    if (!is_readable(index)) return nullptr;
    export_tensor(inputs_[index].value, tensors_.emplace_back());
    return &tensors_.back();
  }

  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    const auto* graph = node_.find<std::shared_ptr<const Graph>>(name);
    if (graph == nullptr) refuse("it lacks the subgraph {}", name);
    return &subgraphs_.emplace_back(**graph, subgraph_types_);
  }

  bool saw_all_types() const { return std::ranges::all_of(subgraphs_, &Subgraph::complete); }

  std::vector<Known> outputs() const {
    std::vector<Known> outputs;
    outputs.reserve(output_types_.size());
    for (const TypeProto& type : output_types_) outputs.push_back({import_type(type)});
    return outputs;
  }

 private:
  bool is_readable(size_t index) const {
    return index < inputs_.size() && inputs_[index].value &&
           inputs_[index].value.size() <= kLargestRead;
  }

  const Node& node_;
  onnx::NodeProto proto_;
  std::span<const Known> inputs_;
  const SubgraphTypes& subgraph_types_;
  std::vector<TypeProto> input_types_;
  std::vector<TypeProto> output_types_;
  mutable std::deque<TensorProto> tensors_;
  std::deque<Subgraph> subgraphs_;
};

std::vector<Known> run_inference(const onnx::OpSchema& schema, const Node& node,
                                 std::span<const Known> inputs, const SubgraphTypes& subgraph_types,
                                 bool checks_types) {
  verify_operands(node, inputs);
  Context context(node, inputs, subgraph_types);
  try {
    schema.GetTypeAndShapeInferenceFunction()(context);
    if (checks_types) schema.CheckInputOutputType(context);
  } catch (const InputError&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const std::exception& error) {
    if (!context.saw_all_types()) return std::vector<Known>(node.outputs.size());
    std::vector<std::string> types;
    for (const Known& input : inputs) types.push_back(describe(input.type));
    refuse("{} (its inputs are {})", cause_of(error), fmt::join(types, ", "));
  }
  return context.outputs();
}

}  // namespace

bool verify_node(const Node& node, int64_t opset) {
  if (const Signature* signature = find_signature(node, opset)) {
    verify_signature(*signature, node);
    verify_attributes(node);
    return true;
  }
  const onnx::OpSchema* schema = find_schema(node.op, node.domain, opset);
  if (schema == nullptr) {
    if (!node.domain.empty() || is_runtime_operator(node.op)) return false;
    if (!find_definition(node, kNewestOpset)) refuse("ONNX has no such operator");
    refuse("the model's opset {} is older than this operator", opset);
  }
  if (schema->Deprecated())
    refuse("the operator was withdrawn in opset {}", schema->SinceVersion());
  try {
    schema->Verify(export_outline(node));
  } catch (const std::exception& error) {
    refuse("{}", cause_of(error));
  }
  verify_more(node, *schema);
  verify_attributes(node);
  return true;
}

std::vector<Known> infer_node(const Node& node, int64_t opset, std::span<const Known> inputs,
                              const SubgraphTypes& subgraph_types) {
  if (const Signature* signature = find_signature(node, opset))
    return infer_by_signature(*signature, node, inputs);
  const onnx::OpSchema& schema = *find_schema(node.op, node.domain, opset);
  if (!schema.has_type_and_shape_inference_function() && schema.HasFunction()) return {};
  return run_inference(schema, node, inputs, subgraph_types, true);
}

std::vector<Type> infer_for_any_types(const Node& node, std::span<const Known> inputs) {
  std::vector<Type> types;
  for (Known& output :
       run_inference(*find_schema(node.op, "", kNewestOpset), node, inputs, {}, false)) {
    types.push_back(std::move(output.type));
  }
  return types;
}

}  // namespace ulpine
