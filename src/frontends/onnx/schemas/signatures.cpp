#include "frontends/onnx/schemas/signatures.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {
namespace {

// One word of Signature::inputs or Signature::attributes.
struct Formal {
  std::string_view name;
  std::string_view type;
  char mark = 0;
};

std::vector<Formal> formals_of(std::string_view words) {
  std::vector<Formal> formals;
  for (std::string_view word : split_on(words, ' ')) {
    const bool marked = word.find_first_of("?+!") != std::string_view::npos;
    const char mark = marked ? word.back() : '\0';
    word.remove_suffix(marked ? 1 : 0);
    const size_t colon = word.find(':');
    formals.push_back({word.substr(0, colon), word.substr(colon + 1), mark});
  }
  return formals;
}

Attribute blank_attribute(const Formal& formal) {
  switch (formal.type.front()) {
    case 'i': return int64_t{0};
    case 'f': return 0.0F;
    case 's': return std::string();
    case 'I': return std::vector<int64_t>();
    case 'F': return std::vector<float>();
    default: return Type();
  }
}

bool takes(const Formal& formal, const Type& type) {
  const DType dtype = type.dtype;
  const bool plain = !type.sequence && !type.optional;
  switch (formal.type.front()) {
    case 'F': return plain && is_float(dtype) && size_of(dtype) > 1;
    case 'Q': return plain && (dtype == DType::u8 || dtype == DType::i8);
    case 'I': return plain && (dtype == DType::i32 || dtype == DType::i64);
    case 'W': return plain && !is_float(dtype) && dtype != DType::boolean;
    case 'B': return plain && dtype == DType::boolean;
    default: return true;
  }
}

bool names_any_from(const std::vector<std::string>& names, size_t first) {
  return std::ranges::any_of(std::span(names).subspan(std::min(first, names.size())),
                             std::not_fn(&std::string::empty));
}

// What the node has and the signature lacks; empty if there is nothing.
std::string excess_of(const Node& node, const Signature& signature) {
  const std::vector<Formal> attributes = formals_of(signature.attributes);
  for (const auto& [name, value] : node.attributes) {
    if (std::ranges::count(attributes, name, &Formal::name) == 0 && !name.starts_with("__"))
      return fmt::format("the attribute \"{}\"", name);
  }
  const std::vector<Formal> inputs = formals_of(signature.inputs);
  if (inputs.back().mark != '+' && names_any_from(node.inputs, inputs.size()))
    return fmt::format("more than {} inputs", inputs.size());
  if (names_any_from(node.outputs, signature.outputs))
    return fmt::format("more than {} outputs", signature.outputs);
  return {};
}

}  // namespace

int64_t KnownOperands::rank(size_t index) const {
  return has(index) && inputs[index].type.shape ? std::ssize(*inputs[index].type.shape) : -1;
}

Dim KnownOperands::dim(size_t index, int64_t axis) const {
  if (axis < 0) axis += rank(index);
  return axis >= 0 && axis < rank(index) ? (*inputs[index].type.shape)[axis] : Dim();
}

int64_t KnownOperands::integer(std::string_view attribute, int64_t otherwise) const {
  const int64_t* found = node.find<int64_t>(attribute);
  return found != nullptr ? *found : otherwise;
}

void KnownOperands::require(size_t index, int64_t axis, const Dim& wanted) const {
  const int64_t size = dim(index, axis).size;
  if (size < 0 || wanted.size < 0 || size == wanted.size) return;
  refuse("its input \"{}\" is {}, but its axis {} must have the size {}", node.inputs[index],
         describe(type(index)), axis, wanted.size);
}

std::vector<Type> KnownOperands::as_for(std::string_view op,
                                        std::initializer_list<size_t> operands) const {
  Node other{.op = std::string(op), .outputs = node.outputs, .attributes = node.attributes};
  std::vector<Known> known;
  for (const size_t operand : operands) {
    if (operand >= inputs.size()) break;
    other.inputs.push_back(node.inputs[operand]);
    known.push_back(inputs[operand]);
  }
  return infer_for_any_types(other, known);
}

const Signature* find_signature(const Node& node, int64_t opset) {
  if (!node.domain.empty() && node.domain != kMicrosoftDomain) return nullptr;
  const auto rows = node.domain.empty() ? default_domain_signatures() : microsoft_signatures();
  const auto row = std::ranges::find_if(rows, [&](const Signature& each) {
    return each.op == node.op && each.since <= opset && opset <= each.until;
  });
  if (row == rows.end()) return nullptr;
  return node.domain.empty() || excess_of(node, *row).empty() ? &*row : nullptr;
}

void verify_signature(const Signature& signature, const Node& node) {
  if (const std::string excess = excess_of(node, signature); !excess.empty())
    refuse("its operator cannot have {}", excess);
  if (node.outputs.empty()) refuse("it has no output");
  const std::vector<Formal> inputs = formals_of(signature.inputs);
  for (size_t i = 0; i < std::max(inputs.size(), node.inputs.size()); ++i) {
    const Formal& formal = inputs[std::min(i, inputs.size() - 1)];
    const bool needed = formal.mark == '+' || (formal.mark != '?' && i < inputs.size());
    if (needed && (i >= node.inputs.size() || node.inputs[i].empty()))
      refuse("it lacks its input {}", formal.name);
  }
  for (const Formal& formal : formals_of(signature.attributes)) {
    const auto given = node.attributes.find(formal.name);
    if (given == node.attributes.end()) {
      if (formal.mark == '!') refuse("it lacks the attribute \"{}\"", formal.name);
    } else if (given->second.index() != blank_attribute(formal).index()) {
      refuse("its attribute \"{}\" has the wrong type", formal.name);
    }
  }
}

std::vector<Known> infer_by_signature(const Signature& signature, const Node& node,
                                      std::span<const Known> inputs) {
  const KnownOperands operands{node, inputs};
  const std::vector<Formal> formals = formals_of(signature.inputs);
  std::map<std::string_view, DType> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Formal& formal = formals[std::min(i, formals.size() - 1)];
    if (!operands.has(i) || formal.type == "*") continue;
    const Type& type = inputs[i].type;
    const DType first = bound.emplace(formal.type, type.dtype).first->second;
    if (!takes(formal, type)) refuse("its input {} cannot be {}", formal.name, describe(type));
    if (first != type.dtype)
      refuse("its input {} must be {}, not {}", formal.name, name_of(first), describe(type));
  }
  std::vector<Known> outputs;
  for (Type& type : signature.infer(operands)) outputs.push_back({std::move(type)});
  outputs.resize(node.outputs.size());
  return outputs;
}

OperatorDefinition definition_of(const Signature& signature) {
  OperatorDefinition definition;
  for (const auto& [name, type, mark] : formals_of(signature.inputs)) {
    const DType dtype = type.starts_with('I') || type.starts_with('W') ? DType::i64
                        : type.starts_with('B')                        ? DType::boolean
                                                                       : DType::undefined;
    definition.inputs.push_back({std::string(name), mark == '?', mark == '+', dtype});
  }
  for (const Formal& formal : formals_of(signature.attributes)) {
    if (formal.type != "t") definition.attributes.emplace(formal.name, blank_attribute(formal));
  }
  return definition;
}

Dim dim_sum(const Dim& a, const Dim& b) {
  if (a.size == 0 || b.size == 0) return a.size == 0 ? b : a;
  int64_t sum = 0;
  return a.size < 0 || b.size < 0 || __builtin_add_overflow(a.size, b.size, &sum) ? Dim()
                                                                                  : Dim{sum};
}

Dim dim_times(const Dim& a, int64_t factor) {
  int64_t product = 0;
  return a.size < 0 || __builtin_mul_overflow(a.size, factor, &product) ? Dim() : Dim{product};
}

Dim dim_over(const Dim& a, int64_t divisor) {
  return a.size < 0 || divisor < 1 ? Dim() : Dim{a.size / divisor};
}

Type with_dim(Type type, int64_t axis, const Dim& dim) {
  if (!type.shape) return type;
  const int64_t rank = std::ssize(*type.shape);
  if (axis < -rank || axis >= rank) refuse("{} has no axis {}", describe(type), axis);
  (*type.shape)[axis < 0 ? axis + rank : axis] = dim;
  return type;
}

Type with_dtype(Type type, DType dtype) {
  type.dtype = dtype;
  return type;
}

std::vector<Type> like_first(const KnownOperands& x) { return {x.type(0)}; }

}  // namespace ulpine
