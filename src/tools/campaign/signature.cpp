#include "tools/campaign/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "backend/gist.h"
#include "base/text.h"
#include "frontends/program/program_subject.h"
#include "tools/bisect/search.h"
#include "tools/campaign/bug.h"
#include "tools/campaign/store/digest.h"
#include "tools/programs/program_search.h"

namespace ulpine {
namespace {

constexpr size_t kLongestSummary = 300;

std::string type_class(const Graph& graph, const Node& node) {
  const auto type = node.inputs.empty() ? graph.types.end() : graph.types.find(node.inputs[0]);
  if (type == graph.types.end()) return {};
  return is_float(type->second.dtype) ? "float" : "integer";
}

// "AveragePool float ceil_mode kernel_shape"
std::string outline(const Graph& graph, const Node& node) {
  std::string text = node.op + " " + type_class(graph, node);
  for (const auto& [name, value] : node.attributes) text += " " + name;
  return text;
}

std::string heading(const Case& test_case, const BackendTrial& failure) {
  return fmt::format("{} {}", test_case.backends.front().name, name_of(failure.verdict()));
}

bool is_error(const BackendTrial& trial) { return trial.verdict() == Verdict::error; }

// What of a program is wrong, as one operator can have a fault for each.
std::string_view aspect_of(const BackendTrial& failure) {
  for (const OutputJudgement& output : failure.judgement.outputs) {
    if (output.verdict != Verdict::wrong) continue;
    if (output.name == kEffects) return "effects";
    if (!output.problem.empty()) return "type or shape";
    if (mentions(output.name, {"gradient of "})) return "gradient";
    return mentions(output.type, {"float"}) ? "floats" : "integers";
  }
  return {};
}

std::string program_heading(const Case& test_case, const BackendTrial& failure) {
  return fmt::format("{} program {};", heading(test_case, failure), aspect_of(failure));
}

// A pass fails in one way however the pattern is dressed, and a kernel in one for each attribute
// that matters.
std::string id_of(const Reduction& reduction) {
  const Model& model = reduction.test_case.subject->model();
  const Passes passes = reduction.culprit ? reduction.culprit->passes : Passes();
  std::string key = fmt::format("{} {} {}", reduction.test_case.backends.front().name,
                                name_of(reduction.failure.verdict()), passes);
  if (is_error(reduction.failure)) {
    key += Symptom(reduction.failure, model).gist();
  } else if (passes.empty() && model.graph.nodes.size() == 1) {
    key += outline(model.graph, model.graph.nodes.front());
  } else if (passes.empty()) {
    key += fmt::format("{}", ops_of(model));
  }
  return finding_id(key);
}

std::string summary_of(const BackendTrial& failure) {
  std::vector<OutputJudgement> values = failure.judgement.outputs;
  if (failure.judgement.is_wrong_only_inside())
    values = {failure.judgement.inside->first_wrong->value};
  for (const OutputJudgement& output : values) {
    if (output.verdict != Verdict::wrong) continue;
    if (!output.worst || !output.problem.empty()) return output.problem;
    const WorstElement& worst = *output.worst;
    if (!worst.got_text.empty())
      return fmt::format("got {}, exact {}", worst.got_text, worst.expected_text);
    const bool look_alike =
        fmt::format("{:.7g}", worst.got) == fmt::format("{:.7g}", worst.expected);
    return look_alike ? fmt::format("got {}, exact {}", worst.got, worst.expected)
                      : fmt::format("got {:.7g}, exact {:.7g}", worst.got, worst.expected);
  }
  return point_of(failure.message, kLongestSummary);
}

}  // namespace

std::vector<std::string> ops_of(const Model& model) {
  std::set<std::string> ops;
  for (const Node& node : model.graph.nodes) ops.insert(node.op);
  return {ops.begin(), ops.end()};
}

std::string finding_id(std::string_view key) { return fmt::format("{:010x}", digest(key) >> 24); }

std::string error_signature(const Case& test_case, const BackendTrial& failure) {
  return heading(test_case, failure) + " " + Symptom(failure, test_case.subject->model()).gist();
}

std::string signature_of(const Attempt& failed, const KnownSignatures& known, Runtime& runtime,
                         const std::function<void()>& before_run,
                         const decltype(Examiner::is_old)& is_old) {
  const Case& test_case = failed.test.test_case;
  if (is_error(failed.trial)) return error_signature(test_case, failed.trial);
  const Symptom symptom(failed.trial, test_case.subject->model());
  std::string signature = heading(test_case, failed.trial);

  Examiner examiner(test_case, test_case.backends.front(), runtime, 0);
  examiner.before_run = [&](size_t, int) { before_run(); };
  examiner.is_old = is_old;
  Probe probe(examiner.choose_sample(failed.trial.sample), examiner);
  probe.remember(probe.slicer().all(), failed.trial);
  // Most failures are old ones, and then one run takes the place of a search.
  for (const size_t node : probe.slicer().all()) {
    std::string alone = signature + "; " + outline(test_case.subject->graph(), probe.node(node));
    if (known.contains(alone) && symptom.shown_by(probe.glance({node}))) return alone;
  }
  for (const size_t node : find_group(probe, symptom, probe.slicer().all(), SearchMode::uniform)) {
    signature += "; " + outline(test_case.subject->graph(), probe.node(node));
  }
  return signature;
}

std::optional<std::string> kernel_signature(const Reduction& reduction) {
  if (is_error(reduction.failure) || !reduction.culprit || !reduction.culprit->passes.empty())
    return {};
  const Graph& graph = reduction.test_case.subject->graph();
  std::string signature = heading(reduction.test_case, reduction.failure);
  for (const Node& node : graph.nodes) signature += "; " + outline(graph, node);
  return signature;
}

std::string program_signature(const Reduction& reduction) {
  if (is_error(reduction.failure)) return error_signature(reduction.test_case, reduction.failure);
  return fmt::format("{} {}", program_heading(reduction.test_case, reduction.failure),
                     fmt::join(ops_of(by_statements(reduction).test_case.subject->model()), " "));
}

std::vector<Names> known_programs_like(const Attempt& failed, const KnownSignatures& known) {
  const std::string start = program_heading(failed.test.test_case, failed.trial);
  std::vector<Names> found;
  for (const auto& [signature, finding] : known) {
    if (signature.starts_with(start))
      found.push_back(split_list(std::string_view(signature).substr(start.size()), " "));
  }
  return found;
}

Finding finding_for(const Reduction& reduction) {
  const bool is_program = as_program(*reduction.test_case.subject) != nullptr;
  const Reduction shown = is_program ? by_statements(reduction) : reduction;
  const Passes passes = reduction.culprit ? reduction.culprit->passes : Passes();
  return {.id = is_program ? finding_id(fmt::format("{} {}", program_signature(reduction), passes))
                           : id_of(reduction),
          .verdict = std::string(name_of(reduction.failure.verdict())),
          .backend = to_string(reduction.test_case.backends.front()),
          .ops = ops_of(shown.test_case.subject->model()),
          .passes = passes,
          .summary = summary_of(reduction.failure),
          .diagnosis = diagnose(reduction)};
}

}  // namespace ulpine
