#include "tools/campaign/bug.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "frontends/program/program_subject.h"
#include "ir/operator_table.h"
#include "tools/campaign/signature.h"
#include "tools/programs/program_search.h"
#include "tools/reduce/title.h"

namespace ulpine {
namespace {

// The more an operator does, the likelier it is that the others only prepare its ground.
int complexity_of(const Node& node) {
  switch (facts_of(node).kind) {
    case OpKind::move:
    case OpKind::measure: return 0;
    case OpKind::pointwise:
    case OpKind::step:
    case OpKind::comparison: return 1;
    case OpKind::quantization: return 2;
    case OpKind::reduction: return 3;
    default: return 4;
  }
}

// A pass treats the operators of a kind alike, and their kernels share the code for empty tensors.
std::string model_cause(const Reduction& reduction, const Passes& passes) {
  const std::vector<Node>& nodes = reduction.test_case.subject->graph().nodes;
  if (nodes.empty()) return {};
  const Node& chief = *std::ranges::max_element(nodes, {}, complexity_of);
  const OpKind kind = facts_of(chief).kind;
  const std::string family =
      kind == OpKind::other ? chief.op : fmt::to_string(complexity_of(chief));
  if (!passes.empty()) return passes.front() + " " + (is_product(chief) ? "product" : family);
  if (!has_empty_tensor(reduction.test_case)) return chief.op;
  return "empty " + (kind == OpKind::reduction ? family : chief.op);
}

// A stage or a switch has many faults. That of a program is mostly in its last statement.
std::string program_cause(const Reduction& reduction, const Passes& passes) {
  if (reduction.failure.verdict() == Verdict::error) return program_signature(reduction);
  if (std::ranges::any_of(passes, [](const std::string& pass) {
        return mentions(pass, {"decomposition:", "_pass:"});
      })) {
    return passes.front();
  }
  const std::vector<Node>& statements =
      as_program(*reduction.test_case.subject)->trace().statements;
  return fmt::format("{} {}", passes, statements.empty() ? "" : statements.back().op);
}

bool lacks_a_feature(const BackendTrial& failure) {
  return failure.verdict() == Verdict::error &&
         mentions(failure.message,
                  {"not implemented", "notimplemented", "unimplemented", "not supported",
                   "unsupported", "not yet", "does not support", "only support"});
}

}  // namespace

Diagnosis diagnose(const Reduction& reduction) {
  const bool is_program = as_program(*reduction.test_case.subject) != nullptr;
  const Reduction shown = is_program ? by_statements(reduction) : reduction;
  const Passes passes = reduction.culprit ? reduction.culprit->passes : Passes();
  const std::string cause =
      is_program ? program_cause(reduction, passes) : model_cause(reduction, passes);
  Diagnosis diagnosis{
      finding_id(fmt::format("bug {} {}", reduction.test_case.backends.front().name, cause)),
      reduction.failure.verdict() == Verdict::wrong ? BugClass::silent : BugClass::loud,
      title_of(shown, [](std::string_view text) { return std::string(text); })};
  if (has_empty_tensor(shown.test_case) || rare_type_of(shown.test_case))
    diagnosis.kind = BugClass::corner;
  if (!reduction.failure.judgement.cause.empty()) diagnosis.kind = BugClass::known_cause;
  // A pass that makes of a model what the runtime lacks is at fault.
  if (lacks_a_feature(reduction.failure) && (is_program || passes.empty()))
    diagnosis.kind = BugClass::missing_feature;
  return diagnosis;
}

}  // namespace ulpine
