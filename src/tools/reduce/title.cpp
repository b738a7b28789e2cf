#include "tools/reduce/title.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/gist.h"
#include "base/home.h"
#include "base/text.h"
#include "frontends/program/program_subject.h"
#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {
namespace {

constexpr size_t kMostTitleOps = 4;
constexpr size_t kLongestTitleMessage = 80;
constexpr std::array kUsualTypes = {DType::f32, DType::f16,     DType::bf16, DType::f64, DType::i64,
                                    DType::i32, DType::boolean, DType::i8,   DType::u8};

// Without weights that only steer a node, such as an empty list of axes.
std::vector<Type> data_types_of(const Case& test_case) {
  const Graph& graph = test_case.subject->graph();
  std::vector<Type> types;
  for (const auto& [name, value] : test_case.samples.front().given.values)
    types.push_back(type_of(value));
  for (const Node& node : graph.nodes) {
    Names names = node.outputs;
    const bool all = is_product(node) || facts_of(node).has(kAllData);
    std::copy_n(node.inputs.begin(), std::min<size_t>(node.inputs.size(), all ? SIZE_MAX : 1),
                std::back_inserter(names));
    for (const std::string& name : names) {
      if (const auto type = graph.types.find(name); type != graph.types.end())
        types.push_back(type->second);
    }
  }
  return types;
}

std::string wrong_part(const OutputJudgement& output) {
  if (output.name == kEffects) return "Wrong side effects or aliasing";
  if (output.problem.starts_with("got no value")) return "No output";
  const std::string type = output.type.substr(0, output.type.find('['));
  if (!output.problem.empty())
    return output.problem.starts_with("got " + type + "[") ? "Wrong shape" : "Wrong type";
  if (mentions(output.name, {"gradient of "})) return "Wrong gradient";
  if (output.name.ends_with(" after the call")) return "Wrong write to an argument";
  if (output.worst && std::isnan(output.worst->got)) return "NaN";
  return fmt::format("Wrong {} values", type);
}

std::string opening_of(const BackendTrial& failure) {
  const std::vector<OutputJudgement>& outputs = failure.judgement.outputs;
  const auto wrong = std::ranges::find(outputs, Verdict::wrong, &OutputJudgement::verdict);
  switch (failure.verdict()) {
    case Verdict::wrong:
      return (wrong == outputs.end() ? "Wrong values" : wrong_part(*wrong)) + " from";
    case Verdict::overflow: return "Overflow in";
    case Verdict::error: return "Error in";
    case Verdict::timeout: return "Hang in";
    case Verdict::crash: return "Crash in";
    default: return "Failure of";
  }
}

}  // namespace

bool has_empty_tensor(const Case& test_case) {
  return std::ranges::any_of(data_types_of(test_case), has_no_elements);
}

std::optional<DType> rare_type_of(const Case& test_case) {
  for (const Type& type : data_types_of(test_case)) {
    if (type.dtype != DType::undefined && std::ranges::count(kUsualTypes, type.dtype) == 0)
      return type.dtype;
  }
  return {};
}

std::string title_of(const Reduction& reduction,
                     const std::function<std::string(std::string_view)>& quote) {
  Names ops;
  for (const Node& node : reduction.test_case.subject->graph().nodes) {
    if (std::ranges::count(ops, quote(node.op)) == 0) ops.push_back(quote(node.op));
  }
  if (ops.empty()) ops.emplace_back("no particular operator");
  const size_t shown = std::min(ops.size(), kMostTitleOps);
  std::string title = fmt::format("{} {}", opening_of(reduction.failure),
                                  fmt::join(std::span(ops).first(shown), ", "));
  if (shown < ops.size()) title += fmt::format(" and {} more", ops.size() - shown);
  if (has_empty_tensor(reduction.test_case)) {
    title += " of an empty tensor";
  } else if (const auto type = rare_type_of(reduction.test_case);
             type && !mentions(title, {name_of(*type)})) {
    title += fmt::format(" of {}", name_of(*type));
  }
  if (reduction.culprit && !reduction.culprit->passes.empty())
    title += ", through " + quote(reduction.culprit->passes.front());
  if (reduction.failure.verdict() == Verdict::error)
    title += ": " + quote(point_of(without_home(reduction.failure.message), kLongestTitleMessage));
  return title;
}

}  // namespace ulpine
