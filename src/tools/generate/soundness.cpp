#include "tools/generate/soundness.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

const Type* shaped_type(const Graph& graph, const std::string& name) {
  const auto found = graph.types.find(name);
  return found != graph.types.end() && found->second.shape ? &found->second : nullptr;
}

std::string_view text_of(const Node& node, std::string_view attribute) {
  const std::string* text = node.find<std::string>(attribute);
  return text != nullptr ? *text : std::string_view();
}

bool all_below(const Shape* values, const Shape* limits) {
  for (size_t i = 0; values != nullptr && i < values->size(); ++i) {
    if ((*values)[i] >= (limits != nullptr ? (*limits)[i % limits->size()] : 1)) return false;
  }
  return true;
}

// What the specification's text or every runtime demands, and inference does not check.
bool has_sound_attributes(const Node& node, const Graph& graph) {
  if (is_kind(node, OpKind::recurrent)) {
    const auto* activations = node.find<std::vector<std::string>>("activations");
    const size_t each = is_op(node, "LSTM") ? 3 : is_op(node, "GRU") ? 2 : 1;
    const size_t ways = text_of(node, "direction") == "bidirectional" ? 2 : 1;
    return node.attributes.contains("hidden_size") &&
           (activations == nullptr || activations->size() == each * ways);
  }
  if (is_op(node, "Mod") || node.attributes.contains("block_size")) {
    const Type* second = node.inputs.size() > 1 ? shaped_type(graph, node.inputs[1]) : nullptr;
    if (second == nullptr) return false;
    if (!is_op(node, "Mod")) return second->shape->size() > 1;
    const int64_t* fmod = node.find<int64_t>("fmod");
    return !is_float(second->dtype) || (fmod != nullptr && *fmod == 1);
  }
  if (is_op(node, "STFT")) {  // its window or its frame length must tell the size of a frame
    return !std::ranges::all_of(node.inputs | std::views::drop(2), &std::string::empty);
  }
  const Shape* pads = node.find<Shape>("pads");
  if (node.attributes.contains("auto_pad") && text_of(node, "auto_pad") != "NOTSET") {
    if (pads != nullptr || node.attributes.contains("ceil_mode")) return false;
    if (facts_of(node).has(kConvolves) && node.attributes.contains("dilations")) {
      return false;
    }
  }
  if (is_kind(node, OpKind::pool)) return all_below(pads, node.find<Shape>("kernel_shape"));
  if (is_op(node, "Resize")) {
    const std::string_view mode = text_of(node, "mode");
    return (mode == "cubic" || !node.attributes.contains("exclude_outside")) &&
           (mode == "cubic" || mode == "linear" || !node.attributes.contains("antialias"));
  }
  return all_below(node.find<Shape>("output_padding"), node.find<Shape>("strides"));
}

// A window must fit in its image, and a reflection needs two elements.
bool has_sound_shapes(const Node& node, const Graph& graph) {
  const bool slides = is_kind(node, OpKind::pool) || facts_of(node).has(kConvolves);
  if (!slides && (!is_op(node, "Pad") || text_of(node, "mode") != "reflect")) return true;
  const Type* image = shaped_type(graph, node.inputs.front());
  const Type* result = shaped_type(graph, node.outputs.front());
  if (image == nullptr || result == nullptr) return true;
  const std::vector<Dim>& dims = *result->shape;
  if (slides) return dims.size() > 2 && std::ranges::count(dims, 0, &Dim::size) == 0;
  return std::ranges::equal(*image->shape, dims, [](const Dim& before, const Dim& after) {
    return before.size != 1 || after.size <= 1;
  });
}

// One number for each channel or axis. Some runtimes take any shape that has as many, and some do
// not.
bool has_flat_parameters(const Node& node, const Graph& graph) {
  const OperandSet flat = facts_of(node).operands.per_channel;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Type* type = flat.contains(i) ? shaped_type(graph, node.inputs[i]) : nullptr;
    if (type != nullptr && type->shape->size() != 1) return false;
  }
  return true;
}

// The last part may be smaller than the others, but nothing is said of an empty one.
bool splits_into_parts(const Node& node, const Graph& graph) {
  if (!is_op(node, "Split") || !node.attributes.contains("num_outputs")) return true;
  const Type* whole = shaped_type(graph, node.inputs.front());
  const Type* last = shaped_type(graph, node.outputs.back());
  const auto zeros = [](const Type* type) {
    return std::ranges::count(*type->shape, 0, &Dim::size);
  };
  return whole == nullptr || last == nullptr || zeros(last) == zeros(whole);
}

// Its function body would broadcast the positions, which the text does not allow.
bool has_all_positions(const Node& node, const Graph& graph) {
  if (!is_op(node, "RotaryEmbedding") || node.inputs.size() < 4) return true;
  const Type* x = shaped_type(graph, node.inputs[0]);
  const Type* positions = shaped_type(graph, node.inputs[3]);
  if (x == nullptr || positions == nullptr) return true;
  if (x->shape->size() < 3 || positions->shape->size() != 2) return false;
  return x->shape->front().size == positions->shape->front().size &&
         x->shape->end()[-2].size == positions->shape->back().size;
}

// It would also cut a cache that is too wide.
bool has_an_angle_for_each_pair(const Node& node, const Graph& graph) {
  if (!is_op(node, "RotaryEmbedding")) return true;
  const Type* x = shaped_type(graph, node.inputs[0]);
  const int64_t* heads = node.find<int64_t>("num_heads");
  const int64_t* given = node.find<int64_t>("rotary_embedding_dim");
  if (x == nullptr || x->shape->empty() || x->shape->back().size < 0) return true;
  int64_t turned = x->shape->back().size;
  if (x->shape->size() == 3 && heads != nullptr && *heads > 0) turned /= *heads;
  if (given != nullptr && *given > 0) turned = *given;
  return std::ranges::all_of(std::span(node.inputs).subspan(1, 2), [&](const std::string& name) {
    const Type* cache = shaped_type(graph, name);
    return cache == nullptr || (!cache->shape->empty() && 2 * cache->shape->back().size == turned);
  });
}

// Nor may one value serve for all keys.
bool has_a_value_for_each_key(const Node& node, const Graph& graph) {
  if (!is_op(node, "Attention")) return true;
  const Type* keys = shaped_type(graph, node.inputs[1]);
  const Type* values = shaped_type(graph, node.inputs[2]);
  if (keys == nullptr || values == nullptr) return true;
  return std::ranges::equal(*keys->shape | std::views::reverse | std::views::drop(1),
                            *values->shape | std::views::reverse | std::views::drop(1), {},
                            &Dim::size, &Dim::size);
}

// Ellipses must stand for equally many axes, which inference checks only where it knows the ranks.
bool has_known_ellipses(const Node& node, const Graph& graph) {
  if (text_of(node, "equation").find("...") == std::string_view::npos) return true;
  return std::ranges::all_of(
      node.inputs, [&](const std::string& name) { return shaped_type(graph, name) != nullptr; });
}

// Only blocks take a scale with several axes.
bool has_a_flat_scale(const Node& node, const Graph& graph) {
  if (!is_any_op(node, {"QuantizeLinear", "DequantizeLinear"})) return true;
  const int64_t* block = node.find<int64_t>("block_size");
  const Type* scale = shaped_type(graph, node.inputs[1]);
  return (block != nullptr && *block != 0) || scale == nullptr || scale->shape->size() <= 1;
}

bool gives_its_body_the_declared_shapes(const Node& node, const Graph& graph) {
  const auto* body = node.find<std::shared_ptr<const Graph>>("body");
  const int64_t* scanned = node.find<int64_t>("num_scan_inputs");
  if (body == nullptr || (scanned == nullptr && !is_op(node, "Loop"))) return true;
  const Shape* axes = node.find<Shape>("scan_input_axes");
  const int64_t count = std::min(std::ssize(node.inputs), std::ssize((*body)->inputs));
  const int64_t carried = count - (scanned != nullptr ? *scanned : 0);
  for (int64_t i = scanned != nullptr ? 0 : 2; i < count; ++i) {
    const Type* given = shaped_type(graph, node.inputs[i]);
    const auto& declared = (*body)->inputs[i].type.shape;
    if (given == nullptr || !declared) continue;
    std::vector<Dim> dims = *given->shape;
    if (const int64_t place = i - carried; place >= 0) {
      int64_t axis = axes != nullptr && place < std::ssize(*axes) ? (*axes)[place] : 0;
      if (axis < 0) axis += std::ssize(dims);
      if (axis < 0 || axis >= std::ssize(dims)) return false;
      dims.erase(dims.begin() + axis);
    }
    const auto agree = [](const Dim& a, const Dim& b) {
      return a.size < 0 || b.size < 0 || a.size == b.size;
    };
    if (!std::ranges::equal(dims, *declared, agree)) return false;
  }
  return true;
}

bool names_each_axis_once(const Tensor& axes, const Type* subject) {
  const int64_t rank = subject != nullptr ? std::ssize(*subject->shape) : 0;
  std::set<int64_t> named;
  for (int64_t i = 0; i < axes.size(); ++i) {
    named.insert(axes.integer_at(i) + (axes.integer_at(i) < 0 ? rank : 0));
  }
  return std::ssize(named) == axes.size();
}

// Whether something is left to pad from, if a negative pad is taken first.
bool crops_less_than_all(const Node& node, const Tensor& pads, const Type* subject) {
  const std::string_view mode = text_of(node, "mode");
  if (mode.empty() || mode == "constant" || subject == nullptr) return true;
  const int64_t axes = pads.size() / 2;
  const bool all_axes = node.inputs.size() < 4 && axes == std::ssize(*subject->shape);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t crop = -std::min<int64_t>(pads.integer_at(axis), 0) -
                         std::min<int64_t>(pads.integer_at(axes + axis), 0);
    if (crop > 0 && (!all_axes || crop >= (*subject->shape)[axis].size)) return false;
  }
  return true;
}

}  // namespace

bool has_sound_nodes(const Graph& graph) {
  constexpr std::array kChecks = {
      has_sound_attributes,     has_sound_shapes,  has_flat_parameters,
      splits_into_parts,        has_all_positions, has_an_angle_for_each_pair,
      has_a_value_for_each_key, has_a_flat_scale,  gives_its_body_the_declared_shapes,
      has_known_ellipses};
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    return !node.domain.empty() ||
           std::ranges::all_of(kChecks, [&](const auto check) { return check(node, graph); });
  });
}

bool is_sound_operand(const Graph& graph, const std::string& name, const Tensor& value) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    for (const Graph* body : subgraphs_of(node)) {
      if (!is_sound_operand(*body, name, value)) return false;
    }
    if (node.inputs.size() < 2 || node.inputs[1] != name) return true;
    if (facts_of(node).operands.divisors.contains(1)) {
      return std::ranges::count(value.to_doubles(), 0) == 0;
    }
    if (is_op(node, "OneHot")) return value.size() == 1 && value.double_at(0) >= 1;
    if (value.dtype() != DType::i64) return true;
    const Type* subject = shaped_type(graph, node.inputs[0]);
    if (is_kind(node, OpKind::reduction)) return names_each_axis_once(value, subject);
    return !is_op(node, "Pad") || crops_less_than_all(node, value, subject);
  });
}

}  // namespace ulpine
