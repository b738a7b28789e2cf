#include "emit/call.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/schemas/own_operators.h"

namespace ulpine::emitter {
namespace {

constexpr int64_t kLargestLiteral = 256;

bool has_type(DType dtype, std::string_view kind) {
  if (kind == "float") return is_float(dtype);
  if (kind == "narrow") return is_float(dtype) && dtype != DType::f64;
  if (kind == "integer") return !is_float(dtype) && dtype != DType::boolean;
  if (kind == "unsigned") return has_type(dtype, "integer") && !info(dtype).is_signed;
  return name_of(dtype) == kind;
}

bool fits_literal(const Variable& variable) {
  const Tensor& value = variable.constant;
  return value && value.size() <= kLargestLiteral && (value.size() > 0 || value.rank() == 1);
}

std::string table_key(const Node& node) {
  return node.domain.empty() ? node.op : fmt::format("{}.{}", node.domain, node.op);
}

// Fits one row to one node, noting which of the node's inputs and attributes the row accounts for.
class Fitting {
 public:
  Fitting(const Table& table, const Node& node, int64_t opset,
          std::span<const Variable* const> inputs)
      : table_(table),
        node_(node),
        opset_(opset),
        signature_(signature_of(table_key(node), opset)),
        inputs_(inputs) {}

  // Why the row does not apply; empty if it does.
  std::string objection(const Row& row) {
    for (const std::string_view condition : row.conditions) {
      if (std::string reason = test(condition); !reason.empty()) return reason;
    }
    if (row.code == "expand") return {};
    for (size_t i = 0; i < output_count_; ++i) call_.result_types.push_back(result_type(i));
    fill(row.code);
    return left_over();
  }

  Call take() { return std::move(call_); }

 private:
  const Variable* input(std::string_view name) const {
    const auto index =
        static_cast<size_t>(std::ranges::find(signature_.inputs, name) - signature_.inputs.begin());
    return index < std::min(inputs_.size(), signature_.inputs.size()) ? inputs_[index] : nullptr;
  }

  DType first_type() const {
    return inputs_.empty() || inputs_[0] == nullptr ? DType::f64 : inputs_[0]->dtype;
  }

  std::string_view default_of(std::string_view name) const {
    const auto found = signature_.defaults.find(name);
    return found == signature_.defaults.end() ? "None" : found->second;
  }

  // ONNX's float attributes are float32, and count as exactly that in a float64 model.
  std::string float_text(float value) const {
    return float_literal(value, has_type(first_type(), "narrow"));
  }

  std::string default_text(std::string_view name) const {
    const std::string text(default_of(name));
    return text.find('.') == std::string::npos ? text : float_text(std::stof(text));
  }

  std::string attribute_text(std::string_view name) const {
    if (!node_.attributes.contains(name)) return default_text(name);
    if (const auto* value = node_.find<int64_t>(name)) {
      const bool is_flag = default_of(name) == "True" || default_of(name) == "False";
      if (is_flag) return *value != 0 ? "True" : "False";
      return std::to_string(*value);
    }
    if (const auto* value = node_.find<float>(name)) return float_text(*value);
    if (const auto* value = node_.find<std::string>(name)) return string_literal(*value);
    if (const auto* value = node_.find<std::vector<int64_t>>(name)) {
      return fmt::format("[{}]", fmt::join(*value, ", "));
    }
    if (const auto* value = node_.find<Tensor>(name); value != nullptr && value->size() == 1) {
      return tensor_literal(value->reshaped({}), value->dtype() == DType::f32);
    }
    refuse_node(table_, node_, "with attribute " + string_literal(name));
  }

  // Empty for an input that is known only when the model runs.
  std::string known_text(std::string_view name) const {
    const Variable* variable = input(name);
    if (variable == nullptr) return attribute_text(name);
    return fits_literal(*variable) ? tensor_literal(variable->constant, false) : "";
  }

  std::string describe_operand(std::string_view name) const {
    const std::string text = known_text(name);
    return text.empty() ? fmt::format("with input {}", name)
                        : fmt::format("with {}={}", name, text);
  }

  std::string test(std::string_view condition) {
    if (condition.starts_with("opset<") || condition.starts_with("opset>")) {
      const int64_t bound = std::stoll(std::string(condition.substr(6)));
      const bool holds = condition[5] == '<' ? opset_ < bound : opset_ > bound;
      return holds ? "" : fmt::format("of opset {}", opset_);
    }
    if (condition == "composed") {
      call_.composed = true;
      return {};
    }
    if (condition == "avx512")
      return __builtin_cpu_supports("avx512f") ? "" : "on a processor without AVX-512";
    if (condition == "same") {
      const auto differs = [&](const Variable* v) { return v && v->dtype != first_type(); };
      return std::ranges::any_of(inputs_, differs) ? "on inputs of different types" : "";
    }
    const size_t sign = condition.find_first_of("=:");
    const std::string_view name = condition.substr(0, sign);
    const std::string_view wanted = sign == condition.npos ? condition : condition.substr(sign + 1);
    const std::vector<std::string_view> choices = split_on(wanted, '|');
    if (sign == condition.npos || condition[sign] == ':') {
      const DType dtype = sign == condition.npos ? first_type() : input(name)->dtype;
      const auto matches = [&](std::string_view kind) { return has_type(dtype, kind); };
      return std::ranges::any_of(choices, matches) ? "" : fmt::format("on {}", name_of(dtype));
    }
    if (name == "outputs") {
      call_.gives_list = true;
      output_count_ = wanted == "*" ? node_.outputs.size() : std::stoul(std::string(wanted));
      return {};
    }
    seen_.emplace(name);
    if (wanted == "*" || std::ranges::count(choices, known_text(name)) > 0) return {};
    return describe_operand(name);
  }

  DType result_type(size_t index) {
    const auto& rules = signature_.result_types;
    for (const std::string_view rule : split_on(rules[std::min(index, rules.size() - 1)], '|')) {
      if (rule == "xs") return first_type();
      if (const auto dtype = dtype_from_name(rule)) return *dtype;
      if (const Variable* variable = input(rule)) return variable->dtype;
      if (const auto* value = node_.find<Tensor>(rule)) return value->dtype();
      if (const auto* code = node_.find<int64_t>(rule)) {
        seen_.emplace(rule);
        if (const auto dtype = dtype_from_onnx(*code)) return *dtype;
      }
    }
    refuse_node(table_, node_, "with this type of result");
  }

  void write(std::string_view text) { call_.pieces.back().text += text; }

  void write(const Variable* variable, Piece::Use use) {
    call_.pieces.back().use = use;
    call_.pieces.back().variable = variable;
    call_.pieces.emplace_back();
  }

  void write_operand(char sigil, std::string_view name) {
    seen_.emplace(name);
    if (name == "op") return write(lowercase(node_.op));
    if (name == "type") return write(type_name(table_, call_.result_types.front()));
    if (name == "outputs") return write(std::to_string(output_count_));
    if (name == "xs") {
      write("[");
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (i > 0) write(", ");
        write(inputs_[i], Piece::Use::tensor);
      }
      return write("]");
    }
    const Variable* variable = input(name);
    if (variable == nullptr || (sigil == '#' && fits_literal(*variable))) {
      return write(known_text(name));
    }
    if (sigil == '#') return write(variable, Piece::Use::values);
    write(variable, sigil == '@' ? Piece::Use::layout : Piece::Use::tensor);
  }

  // The attributes that the row has not used so far, where they differ from their defaults.
  void write_keywords() {
    for (const auto& [name, fallback] : signature_.defaults) {
      if (fallback == "*" || !seen_.emplace(name).second) continue;
      const std::string text = attribute_text(name);
      if (text != default_text(name)) write(fmt::format(", {}={}", name, text));
    }
  }

  void fill(std::string_view code) {
    call_.pieces.emplace_back();
    while (!code.empty()) {
      size_t length = 1;
      if (code.starts_with(", ...")) {
        write_keywords();
        length = 5;
      } else if (code[0] == '$' || code[0] == '#' || code[0] == '@') {
        const std::string_view name = leading_word(code.substr(1));
        write_operand(code[0], name);
        length += name.size();
      } else {
        write(code.substr(0, 1));
      }
      code.remove_prefix(length);
    }
  }

  // What a row passes over must have no effect: this is how the unforeseen gets refused.
  std::string left_over() const {
    for (size_t i = 0; i < inputs_.size() && !seen_.contains("xs"); ++i) {
      if (inputs_[i] == nullptr) continue;
      if (i >= signature_.inputs.size()) return fmt::format("with {} inputs", i + 1);
      if (!seen_.contains(signature_.inputs[i])) return describe_operand(signature_.inputs[i]);
    }
    for (const auto& [name, value] : node_.attributes) {
      if (seen_.contains(name) || default_of(name) == "*") continue;
      if (!signature_.defaults.contains(name)) return "with attribute " + string_literal(name);
      if (attribute_text(name) != default_text(name)) return describe_operand(name);
    }
    for (size_t i = output_count_; i < node_.outputs.size(); ++i) {
      if (!node_.outputs[i].empty()) return fmt::format("with {} outputs", i + 1);
    }
    return {};
  }

  const Table& table_;
  const Node& node_;
  int64_t opset_;
  const Signature& signature_;
  std::span<const Variable* const> inputs_;
  size_t output_count_ = 1;
  Words seen_;
  Call call_;
};

// gradient(lambda x: CODE, x, dy), where CODE is what the dialect has for the operator itself.
Call translate_gradient(const Table& table, const Node& node,
                        std::span<const Variable* const> inputs) {
  const Node forward = forward_node(node);
  std::vector<const Variable*> operands(inputs.begin(), inputs.end());
  operands.erase(operands.begin() + 1);
  const auto* place = node.find<int64_t>("wrt");
  const Variable* varied = operands.at(place != nullptr ? *place : 0);
  if (std::ranges::count(operands, varied) > 1) refuse_node(table, node, "with an operand twice");
  std::optional<Call> call = translate(table, forward, kGradientOpset, operands);
  if (!call) refuse_node(table, node, "of " + string_literal(forward.op));
  std::vector<Piece>& pieces = call->pieces;
  pieces.front().text.insert(0, ": ");
  pieces.insert(pieces.begin(), {"gradient(lambda ", Piece::Use::tensor, varied});
  for (const Variable* input : {varied, inputs[1]})
    pieces.push_back({", ", Piece::Use::tensor, input});
  pieces.push_back({")"});
  return std::move(*call);
}

}  // namespace

std::optional<Call> translate(const Table& table, const Node& node, int64_t opset,
                              std::span<const Variable* const> inputs) {
  if (is_gradient(node) && inputs.size() >= 2) return translate_gradient(table, node, inputs);
  // Operators start with a capital; the table's other keys do not.
  const auto found = table.rows.find(table_key(node));
  if (found == table.rows.end() || node.op[0] > 'Z') return std::nullopt;
  std::string objection;
  for (const Row& row : found->second) {
    Fitting fitting(table, node, opset, inputs);
    objection = fitting.objection(row);
    if (!objection.empty()) continue;
    if (row.code == "expand") return std::nullopt;
    return fitting.take();
  }
  refuse_node(table, node, objection);
}

std::string type_name(const Table& table, DType dtype) {
  std::string name = table_entry(table, name_of(dtype));
  if (name.empty()) {
    throw Unsupported(fmt::format("the {} dialect lacks the type {}", table.name, name_of(dtype)));
  }
  return name;
}

void refuse_node(const Table& table, const Node& node, std::string_view detail) {
  throw Unsupported(fmt::format("the {} dialect lacks {}{}{} (node {})", table.name,
                                table_key(node), detail.empty() ? "" : " ", detail,
                                string_literal(node.label())));
}

}  // namespace ulpine::emitter
