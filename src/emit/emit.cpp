#include "emit/emit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "emit/plan.h"

namespace ulpine {
namespace {

using namespace emitter;
using Variables = std::unordered_set<const Variable*>;

constexpr int64_t kLargestInlineConstant = 16;
constexpr size_t kLineLength = 100;

bool gives_any(const Step& step, const Variables& variables) {
  return std::ranges::any_of(step.results,
                             [&](auto* result) { return variables.contains(result); });
}

// Those whose values decide a shape, an axis or the like, and all that they are computed from.
Variables static_variables(const Plan& plan) {
  Variables found;
  for (const Step& step : std::views::reverse(plan.steps)) {
    const bool is_static = gives_any(step, found);
    for (const Piece& piece : step.call.pieces) {
      if (piece.use == Piece::Use::values || (is_static && piece.use == Piece::Use::tensor)) {
        found.insert(piece.variable);
      }
    }
  }
  return found;
}

// Not every framework makes 16-bit floats or empty tensors from Python lists.
bool is_inline(const Tensor& constant) {
  const bool half = is_float(constant.dtype()) && size_of(constant.dtype()) < 4;
  return !half && constant.size() > 0 && constant.size() <= kLargestInlineConstant;
}

std::string prelude(const std::vector<const Statement*>& helpers) {
  std::string imports;
  std::string definitions;
  for (const Statement* helper : helpers) {
    if (helper->is_import()) {
      imports += helper->code;
    } else {
      definitions += "\n\n" + helper->comments + helper->code;
    }
  }
  return imports + definitions;
}

class Writer {
 public:
  Writer(const Plan& plan, const Table& table)
      : plan_(plan),
        table_(table),
        static_(static_variables(plan)),
        static_block_(table_entry(table, "static")),
        identifiers_(reserved_names(table)) {}

  Program run() {
    for (const Variable* input : plan_.inputs) add_parameter(input);
    for (const Step& step : plan_.steps) add_step(step);
    std::vector<std::string> outputs;
    outputs.reserve(plan_.outputs.size());
    for (const Variable* output : plan_.outputs) outputs.push_back(use(output));
    add_line(fmt::format("return [{}]", fmt::join(outputs, ", ")), false);

    auto& [source, weights, helpers, parameters, head, body, positions] = program_;
    head = fmt::format("def model({}):\n", fmt::join(parameters, ", "));
    if (head.size() > kLineLength) {
      head = fmt::format("def model(\n    {},\n):\n", fmt::join(parameters, ",\n    "));
    }
    Words used;
    collect_names(body, used);
    helpers = needed_statements(table_.helpers, std::move(used));
    source = fmt::format("{}\n\n{}{}\n\nSTATIC = ({}{})\n", prelude(helpers), head, body,
                         fmt::join(positions, ", "), positions.size() == 1 ? "," : "");
    return std::move(program_);
  }

 private:
  // A variable named like a helper would draw it into the source.
  static Words reserved_names(const Table& table) {
    Words names = table.names;
    names.emplace("self");  // Paddle takes a function with such a first argument for a method
    for (const Statement& helper : table.helpers) names.emplace(helper.name);
    return names;
  }

  const std::string& name(const Variable* variable) {
    type_name(table_, variable->dtype);  // refuses a type that the dialect lacks
    return names_[variable] = identifiers_.claim(variable->name);
  }

  void add_parameter(const Variable* variable) {
    if (static_.contains(variable))
      program_.static_positions.push_back(std::ssize(program_.parameters));
    program_.parameters.push_back(name(variable));
  }

  void add_line(std::string_view line, bool is_static) {
    is_static = is_static && !static_block_.empty();
    if (is_static && !in_static_block_) program_.body += fmt::format("    {}\n", static_block_);
    in_static_block_ = is_static;
    program_.body += fmt::format("{:{}}{}\n", "", is_static ? 8 : 4, line);
  }

  // A constant appears where it is first used.
  const std::string& use(const Variable* variable) {
    if (const auto found = names_.find(variable); found != names_.end()) return found->second;
    const Tensor& value = variable->constant;
    if (is_inline(value)) {
      add_line(fmt::format("{} = {}({}, dtype={})", name(variable), table_entry(table_, "tensor"),
                           tensor_literal(value, value.dtype() == DType::f32),
                           type_name(table_, value.dtype())),
               static_.contains(variable));
    } else {
      add_parameter(variable);
      program_.weights.push_back({program_.parameters.back(), value});
    }
    return names_.at(variable);
  }

  void add_step(const Step& step) {
    std::string code;
    for (const Piece& piece : step.call.pieces) {
      code += piece.text;
      if (piece.use == Piece::Use::values) {
        code += fmt::format("values({})", use(piece.variable));
      } else if (piece.use != Piece::Use::none) {
        code += use(piece.variable);
      }
    }
    std::vector<std::string> results;
    results.reserve(step.results.size());
    for (const Variable* result : step.results) results.push_back(result ? name(result) : "_");
    std::string targets = fmt::format("{}", fmt::join(results, ", "));
    if (step.call.gives_list && results.size() == 1) targets = fmt::format("({},)", targets);
    add_line(fmt::format("{} = {}", targets, code), gives_any(step, static_));
  }

  const Plan& plan_;
  const Table& table_;
  Variables static_;
  std::string static_block_;
  Identifiers identifiers_;
  std::unordered_map<const Variable*, std::string> names_;
  bool in_static_block_ = false;
  Program program_;
};

}  // namespace

Dialect dialect_named(std::string_view name) {
  const auto* found = std::ranges::find(kDialects, name);
  if (found == kDialects.end()) refuse("there is no dialect {}", string_literal(name));
  return static_cast<Dialect>(found - kDialects.begin());
}

Program emit(const Model& model, Dialect dialect) {
  const Table& table = table_of(dialect);
  const Plan plan = make_plan(model, table);
  return Writer(plan, table).run();
}

std::set<std::string> composed_operators(const Model& model, Dialect dialect) {
  return make_plan(model, table_of(dialect)).composed;
}

bool sums_in_float32(Dialect dialect, const Node& node) {
  const std::string listed = table_entry(table_of(dialect), "widened");
  return node.domain.empty() && std::ranges::count(words_of(listed), node.op) > 0;
}

}  // namespace ulpine
