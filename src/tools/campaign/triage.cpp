#include "tools/campaign/triage.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "judge/judge.h"
#include "tools/bisect/search.h"
#include "tools/campaign/configuration.h"
#include "tools/campaign/digest.h"
#include "tools/campaign/root_cause.h"
#include "tools/reduce/fewest_mutations.h"
#include "tools/reduce/own_values.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int kRetries = 2;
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

// The sign of a failure that needs all of this model.
std::string sign_of_whole(const Reduction& reduction) {
  const Graph& graph = reduction.test_case.subject->graph();
  std::string sign = heading(reduction.test_case, reduction.failure);
  for (const Node& node : graph.nodes) sign += "; " + outline(graph, node);
  return sign;
}

// Ends a reduction that has arrived at what was seen before.
struct Recognised {
  std::string finding;
};

bool speaks(const BackendTrial& trial) { return trial.verdict() == Verdict::error; }

bool is_kernel_fault(const Reduction& reduction) {
  return !speaks(reduction.failure) && reduction.culprit && reduction.culprit->passes.empty();
}

std::vector<std::string> ops_of(const Model& model) {
  std::set<std::string> ops;
  for (const Node& node : model.graph.nodes) ops.insert(node.op);
  return {ops.begin(), ops.end()};
}

// A pass fails in one way however the pattern is dressed, and a kernel in one for each attribute
// that matters.
std::string id_of(const Reduction& reduction) {
  const Model& model = reduction.test_case.subject->model();
  const Passes passes = reduction.culprit ? reduction.culprit->passes : Passes();
  std::string key = fmt::format("{} {} {}", reduction.test_case.backends.front().name,
                                name_of(reduction.failure.verdict()), passes);
  if (speaks(reduction.failure)) {
    key += Symptom(reduction.failure, model).gist();
  } else if (passes.empty() && model.graph.nodes.size() == 1) {
    key += outline(model.graph, model.graph.nodes.front());
  } else if (passes.empty()) {
    key += fmt::format("{}", ops_of(model));
  }
  return fmt::format("{:010x}", digest(key) >> 24);
}

std::string summary_of(const BackendTrial& failure) {
  for (const OutputJudgement& output : failure.judgement.outputs) {
    if (output.verdict != Verdict::wrong) continue;
    if (!output.worst || !output.problem.empty()) return output.problem;
    const WorstElement& worst = *output.worst;
    if (!worst.got_text.empty())
      return fmt::format("got {}, exact {}", worst.got_text, worst.expected_text);
    return fmt::format("got {:.7g}, exact {:.7g}", worst.got, worst.expected);
  }
  const std::string_view line = trim(failure.message).substr(0, trim(failure.message).find('\n'));
  return std::string(line.substr(line.size() - std::min(line.size(), kLongestSummary)));
}

}  // namespace

void copy_folder(const fs::path& from, const fs::path& to) {
  if (fs::exists(to)) return;
  make_directories(to.parent_path());
  const TempDir draft(to.parent_path());
  fs::copy(from, draft.path() / "copy", fs::copy_options::recursive);
  fs::rename(draft.path() / "copy", to);
}

Triage::Triage(Store& store, std::span<const fs::path> known, const Limits& limits,
               Runtime& runtime, SaveFinding save)
    : store_(store),
      limits_(limits),
      runtime_(runtime),
      save_(std::move(save)),
      signs_(store.signs()) {
  for (const Finding& finding : store.findings()) ids_.insert(finding.id);
  for (const fs::path& folder : known) {
    Store earlier(folder);
    for (const Finding& finding : earlier.findings()) {
      earlier_.insert({finding.id, {finding, folder / finding.path()}});
    }
    for (const auto& sign : earlier.signs()) {
      if (earlier_.contains(sign.second)) signs_.insert(sign);
    }
  }
}

// A compiler may refuse to work without a pass, or with passes in an order that nobody uses.
bool Triage::is_disallowed(const Attempt& failed) {
  if (failed.trial.verdict() == Verdict::wrong) return false;
  Case usual = failed.test.test_case;
  const BackendSpec& base = failed.test.base;
  usual.backends = {with_passes_of(base, usual.backends.front(), runtime_.pool().describe(base))};
  return usual.backends != failed.test.test_case.backends &&
         judge_gravest(usual, runtime_).verdict() != failed.trial.verdict();
}

// An error is known by its words. Anything else must first be traced to its nodes.
std::string Triage::sign_of(const Attempt& failed) {
  const Case& test_case = failed.test.test_case;
  const Symptom symptom(failed.trial, test_case.subject->model());
  std::string sign = heading(test_case, failed.trial);
  if (speaks(failed.trial)) return sign + " " + symptom.gist();

  Examiner examiner(test_case, test_case.backends.front(), runtime_, 0);
  examiner.before_run = [&](size_t, int) { before_run(); };
  Probe probe(examiner.choose_sample(failed.trial.sample), examiner);
  probe.remember(probe.slicer().all(), failed.trial);
  // Most failures are old ones, and then one run takes the place of a search.
  for (const size_t node : probe.slicer().all()) {
    std::string alone = sign + "; " + outline(test_case.subject->graph(), probe.node(node));
    if (signs_.contains(alone) && symptom.shown_by(probe.glance({node}))) return alone;
  }
  for (const size_t node : find_group(probe, symptom, probe.slicer().all(), SearchMode::uniform)) {
    sign += "; " + outline(test_case.subject->graph(), probe.node(node));
  }
  return sign;
}

std::optional<Reduction> Triage::reduce(const Case& test_case) {
  std::optional<Reduction> reduction;
  const auto take = [&](const Reduction& better) {
    reduction = better;
    if (!is_kernel_fault(better)) return;
    const auto seen = signs_.find(sign_of_whole(better));
    if (seen != signs_.end()) throw Recognised{seen->second};
  };
  reduce_case(test_case, test_case.backends.front(),
              {.retries = kRetries,
               .before_run = [&](size_t, int) { before_run(); },
               .generated = !store_.settings().contains("from")},
              runtime_, take);
  return reduction;
}

std::optional<Reduction> Triage::reduce_to_root(const Case& test_case, Verdict verdict) {
  const std::optional<Case> poisoned = with_poison(test_case, verdict, runtime_);
  std::optional<Reduction> reduction = reduce(poisoned.value_or(test_case));
  if (!reduction) return {};
  if (const std::optional<Case> alone = node_that_fails_alone(reduction->test_case, runtime_)) {
    if (auto root = reduce_to_root(*alone, Verdict::wrong)) reduction = std::move(root);
  }
  if (verdict == Verdict::wrong) {
    const std::optional<Case> moved = value_that_is_lost(reduction->test_case, runtime_);
    if (auto root = moved ? reduce(*moved) : std::nullopt) reduction = std::move(root);
  }
  if (poisoned) drop_needless_poison(*reduction, runtime_);
  return reduction;
}

std::optional<Reduction> Triage::reduce_and_confirm(const Attempt& failed) {
  const Case& test_case = failed.test.test_case;
  std::optional<Reduction> reduction = reduce_to_root(test_case, failed.trial.verdict());

  // A worker that has served other models may be at fault by now.
  Runtime fresh(limits_, runtime_.concurrency());
  if (reduction) {
    const int tries = reduction->repeats.flaky() ? reduction->repeats.runs : 1;
    for (int i = 0; i < tries; ++i) {
      if (judge_gravest(reduction->test_case, fresh).verdict() == reduction->failure.verdict())
        return reduction;
    }
  }
  // What one run leaves behind for the next shows only with all the samples.
  BackendTrial again = judge_gravest(test_case, fresh);
  if (again.verdict() != failed.trial.verdict()) return {};
  if (test_case.lineage) again.own_values = OwnValues(test_case).in(test_case);
  return Reduction{.test_case = test_case,
                   .failure = again,
                   .original_nodes = test_case.subject->graph().nodes.size()};
}

void Triage::adopt(const std::string& id, int64_t test, double seconds) {
  if (ids_.contains(id) || !earlier_.contains(id)) return;
  auto [finding, folder] = earlier_.at(id);
  finding.test = test;
  finding.seconds = seconds;
  if (fs::exists(folder)) copy_folder(folder, store_.folder() / finding.path());
  store_.add(finding);
  ids_.insert(id);
}

std::optional<std::string> Triage::finding_of(const Attempt& failed, double seconds) {
  std::optional<Reduction> reduction;
  try {
    reduction = reduce_and_confirm(failed);
  } catch (const Recognised& old) {
    return old.finding;
  }
  if (!reduction || reduction->failure.verdict() == Verdict::overflow) return {};
  const Finding finding{.id = id_of(*reduction),
                        .verdict = std::string(name_of(reduction->failure.verdict())),
                        .backend = to_string(reduction->test_case.backends.front()),
                        .ops = ops_of(reduction->test_case.subject->model()),
                        .passes = reduction->culprit ? reduction->culprit->passes : Passes(),
                        .summary = summary_of(reduction->failure),
                        .test = failed.test.record.number,
                        .seconds = seconds};
  if (!ids_.contains(finding.id) && !earlier_.contains(finding.id)) {
    save_(*reduction, store_.folder() / finding.path());
    store_.add(finding);
    ids_.insert(finding.id);
  }
  if (is_kernel_fault(*reduction)) {
    learn(sign_of_whole(*reduction), finding.id);
  }
  return finding.id;
}

void Triage::learn(const std::string& sign, const std::string& finding) {
  store_.add_sign(sign, signs_.try_emplace(sign, finding).first->second);
}

void Triage::examine(Attempt& failed, double seconds) {
  TestRecord& record = failed.test.record;
  if (is_disallowed(failed)) {
    record.outcome = "disallowed";
    return;
  }
  const std::string sign = sign_of(failed);
  const std::optional<std::string> finding =
      signs_.contains(sign) ? signs_.at(sign) : finding_of(failed, seconds);
  if (!finding) {
    record.outcome = "unconfirmed";
    return;
  }
  record.finding = *finding;
  learn(sign, *finding);
  adopt(*finding, record.number, seconds);
}

}  // namespace ulpine
