#include "artifacts/repro/layers.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "artifacts/repro/literals.h"
#include "base/files.h"
#include "base/text.h"
#include "emit/emit.h"
#include "emit/python.h"
#include "frontends/onnx/model_io.h"
#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine::repro {
namespace {

using Texts = std::vector<std::string>;

constexpr size_t kMostNodesNamed = 8;
constexpr int64_t kLargestEmbedded = 16;
constexpr size_t kLongestComment = 200;

Texts names_of(std::span<const ValueInfo> values) {
  Texts names;
  for (const ValueInfo& value : values) names.push_back(value.name);
  return names;
}

std::string list_attribute(std::string_view name, const Texts& texts) {
  return fmt::format("    {} = {}\n", name, list_of_texts(texts, 4, name.size() + 3));
}

std::string summary_of(const Model& model) {
  const std::vector<Node>& nodes = model.graph.nodes;
  if (nodes.empty()) return "No nodes.";
  if (nodes.size() > kMostNodesNamed) return fmt::format("{} nodes.", nodes.size());
  std::string text;
  for (const Node& node : nodes)
    text += fmt::format("{} {}\n", node.op, text_literal(node.label()));
  return text;
}

struct Layer {
  Texts inputs;  // keys of given_tensors(), and outputs of the prologue
  Texts outputs;
  Texts fixed;  // the inputs whose values decide shapes
  std::string summary;
  Texts parameters;
  std::string body;  // of a function
};

// Adds the emitted function's helpers to the file.
Layer emitted_layer(PythonFile& file, const Model& model, Dialect dialect, TensorStore& store) {
  const Program program = emit(model, dialect);
  for (const emitter::Statement* helper : program.helpers) file.add(*helper);
  Layer layer{.inputs = names_of(model.graph.inputs),
              .outputs = names_of(model.graph.outputs),
              .summary = summary_of(model),
              .parameters = program.parameters,
              .body = program.body};
  for (const auto& [name, value] : program.weights) layer.inputs.push_back(store.give(name, value));
  for (const int64_t position : program.static_positions) {
    layer.fixed.push_back(layer.inputs.at(position));
  }
  return layer;
}

bool has(const Texts& texts, const std::string& text) {
  return std::ranges::count(texts, text) > 0;
}

Layer one_after_the_other(const Layer& prologue, const Layer& suspect) {
  Layer both{.outputs = suspect.outputs, .summary = "The prologue, then the suspect."};
  emitter::Identifiers identifiers({"self"});
  std::map<std::string, std::string> variables;
  const auto variables_for = [&](const Texts& names, bool computed) {
    Texts found;
    for (const std::string& name : names) {
      const auto [entry, is_new] = variables.try_emplace(name);
      if (is_new) entry->second = identifiers.claim(name);
      found.push_back(entry->second);
      if (!is_new || computed) continue;
      both.inputs.push_back(name);
      both.parameters.push_back(entry->second);
      if (has(prologue.fixed, name) || has(suspect.fixed, name)) both.fixed.push_back(name);
    }
    return found;
  };
  if (!prologue.outputs.empty()) {
    const Texts arguments = variables_for(prologue.inputs, false);
    const std::string results = bracketed("[", variables_for(prologue.outputs, true), "]", 4, 24);
    both.body = fmt::format("    {} = {}\n", results,
                            bracketed("self.prologue(", arguments, ")", 4, results.size() + 7));
  }
  both.body +=
      fmt::format("    return {}\n",
                  bracketed("self.suspect(", variables_for(suspect.inputs, false), ")", 4, 11));
  return both;
}

std::string class_text(std::string_view name, std::string_view framework, Layer layer,
                       bool has_parts = false) {
  const bool is_jax = framework == "jax";
  const std::string_view base = framework == "torch" ? "(torch.nn.Module)" : "(paddle.nn.Layer)";
  std::string text =
      fmt::format("class {}{}:\n{}", name, is_jax ? "" : base, comment_lines(layer.summary, 4));
  if (name == "TestModel") text += "    __test__ = False  # for pytest\n";
  text += list_attribute("inputs", layer.inputs) + list_attribute("outputs", layer.outputs);
  if (is_jax) text += list_attribute("static", layer.fixed);
  if (has_parts) {
    text += fmt::format(
        "\n    def __init__(self):\n{}"
        "        self.prologue = PrologueLayer()\n"
        "        self.suspect = SuspectLayer()\n",
        is_jax ? "" : "        super().__init__()\n");
  }
  // No variable's name ends in an underscore.
  emitter::Words used(layer.parameters.begin(), layer.parameters.end());
  emitter::collect_names(layer.body, used);
  layer.parameters.insert(layer.parameters.begin(),
                          used.contains("self") && !has_parts ? "self_" : "self");
  text += fmt::format("\n    def {}{}:\n", is_jax ? "__call__" : "forward",
                      bracketed("(", layer.parameters, ")", 4, 13));
  for (const std::string_view line : split_on(layer.body, '\n')) {
    if (!line.empty()) text += fmt::format("    {}\n", line);
  }
  return text;
}

// Takes the large constants out of the model, so that the three layers share them.
std::vector<Initializer> take_weights(Model& model) {
  const auto is_large = [](const Tensor& tensor) {
    return tensor.size() > kLargestEmbedded && info(tensor.dtype()).bits >= 8;
  };
  std::vector<Initializer> weights;
  std::erase_if(model.graph.nodes, [&](const Node& node) {
    const Tensor* value = is_op(node, "Constant") ? node.find<Tensor>("value") : nullptr;
    if (value == nullptr || !is_large(*value)) return false;
    weights.push_back({node.outputs.front(), *value});
    return true;
  });
  std::erase_if(model.graph.initializers, [&](const Initializer& initializer) {
    // The file lists an overridable one as an input only while it holds it.
    if (!is_large(initializer.value) ||
        std::ranges::count(model.overridable, initializer.name, &ValueInfo::name) > 0) {
      return false;
    }
    weights.push_back(initializer);
    return true;
  });
  return weights;
}

std::string outline_of(Model model, std::span<const Initializer> weights) {
  for (const auto& [name, value] : weights) model.graph.inputs.push_back({name, type_of(value)});
  const std::string text = model_to_text(model);
  std::string outline;
  for (const std::string_view line : split_on(text, '\n')) {
    if (line.empty()) continue;
    outline += fmt::format("{}{}\n", line.substr(0, kLongestComment),
                           line.size() > kLongestComment ? "..." : "");
  }
  return outline;
}

std::string onnx_class_text(std::string_view name, Model model, TensorStore& store) {
  const std::vector<Initializer> weights = take_weights(model);
  Texts keys;
  for (const auto& [key, value] : weights) keys.push_back(store.give(key, value));
  const TempDir scratch;
  save_model(model, scratch.path() / "model.onnx");
  const bool is_whole = name == "TestModel";
  return fmt::format(
      "class {}:\n{}{}{}{}{}    stored = {}  # of stored_data(): the ONNX file, less `weights`\n",
      name,
      comment_lines(is_whole ? "The prologue, then the suspect." : outline_of(model, weights), 4),
      is_whole ? "    __test__ = False  # for pytest\n" : "",
      list_attribute("inputs", names_of(model.graph.inputs)), list_attribute("weights", keys),
      list_attribute("outputs", names_of(model.graph.outputs)),
      store.slice(map_file(scratch.path() / "model.onnx").view()));
}

}  // namespace

void add_emitted_layers(PythonFile& file, const SplitModel& split, std::string_view framework,
                        TensorStore& store) {
  const Dialect dialect = dialect_named(framework);
  const Layer prologue = emitted_layer(file, split.prologue, dialect, store);
  const Layer suspect = emitted_layer(file, split.suspect, dialect, store);
  // JAX must know, as it traces the prologue, which of its results will decide shapes.
  const bool in_parts = dialect != Dialect::jax ||
                        std::ranges::none_of(prologue.outputs, [&](const std::string& name) {
                          return has(suspect.fixed, name);
                        });
  const Layer whole = in_parts ? one_after_the_other(prologue, suspect)
                               : emitted_layer(file, split.whole, dialect, store);
  file.add_block("PrologueLayer", class_text("PrologueLayer", framework, prologue));
  file.add_block("SuspectLayer", class_text("SuspectLayer", framework, suspect));
  file.add_block("TestModel", class_text("TestModel", framework, whole, in_parts));
}

void add_onnx_layers(PythonFile& file, const SplitModel& split, TensorStore& store) {
  file.add_block("PrologueLayer", onnx_class_text("PrologueLayer", split.prologue, store));
  file.add_block("SuspectLayer", onnx_class_text("SuspectLayer", split.suspect, store));
  file.add_block("TestModel", onnx_class_text("TestModel", split.whole, store));
}

}  // namespace ulpine::repro
