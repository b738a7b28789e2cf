#include "tools/campaign/triage.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "judge/judge.h"
#include "tools/campaign/confirm.h"
#include "tools/campaign/making/configuration.h"
#include "tools/campaign/program_findings.h"
#include "tools/reduce/fewest_mutations.h"
#include "tools/reduce/title.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int kRetries = 2;

// Ends a reduction that has arrived at what was seen before.
struct Recognised {
  std::string finding;
};

void look_for_known_cause(Reduction& reduction, Runtime& runtime) {
  if (reduction.failure.verdict() != Verdict::wrong) return;
  reduction.failure.judgement.cause =
      judge_gravest(reduction.test_case, runtime, {.explains = true}).judgement.cause;
}

}  // namespace

Triage::Triage(Store& store, const KnownFindings& known, const Limits& limits, Runtime& runtime,
               SaveFinding save, std::optional<TestedConverter> converter)
    : store_(store),
      limits_(limits),
      runtime_(runtime),
      save_(std::move(save)),
      converter_(std::move(converter)),
      signatures_(store.signatures()) {
  if (const std::optional<BackendSpec> baseline = store.plan().baseline) {
    is_old_ = [&runtime, baseline](Case part) {
      part.backends = {configured_like(part.backends.front(), *baseline, runtime.pool())};
      const Verdict verdict = judge_gravest(part, runtime, {}).verdict();
      return verdict > Verdict::overflow || verdict == Verdict::unsupported;
    };
  }
  for (const Finding& finding : store.findings()) remember(finding);
  for (const fs::path& folder : known.campaigns) {
    Store earlier(folder);
    for (const Finding& finding : earlier.findings()) {
      if (!known.ids.contains(finding.id)) continue;
      earlier_.insert({finding.id, {finding, folder / finding.path()}});
      first_of_bug_.try_emplace(finding.diagnosis.bug + finding.verdict, finding.id);
    }
    for (const auto& signature : earlier.signatures()) {
      if (earlier_.contains(signature.second)) signatures_.insert(signature);
    }
  }
}

std::optional<Reduction> Triage::reduce(const Case& test_case) {
  if (is_old_ && is_old_(test_case)) return {};
  std::optional<Reduction> reduction;
  const auto take = [&](const Reduction& better) {
    reduction = better;
    const std::optional<std::string> signature = kernel_signature(better);
    if (signature && signatures_.contains(*signature)) throw Recognised{signatures_.at(*signature)};
  };
  reduce_case(test_case, test_case.backends.front(),
              {.retries = kRetries,
               .before_run = [&](size_t, int) { before_run(); },
               .is_old = is_old_,
               .generated = !store_.holds_users_values()},
              runtime_, take);
  return reduction;
}

void Triage::adopt(const std::string& id, int64_t test, double seconds) {
  if (ids_.contains(id) || !earlier_.contains(id)) return;
  auto [finding, folder] = earlier_.at(id);
  finding.test = test;
  finding.seconds = seconds;
  if (fs::exists(folder)) copy_folder(folder, store_.folder() / finding.path());
  unrecorded_findings_.push_back(finding);
  remember(finding);
}

void Triage::remember(const Finding& finding) {
  ids_.insert(finding.id);
  first_of_bug_.try_emplace(finding.diagnosis.bug + finding.verdict, finding.id);
}

std::optional<std::string> Triage::finding_of(const Attempt& failed, double seconds) {
  if (failed.test.record.is_program()) return program_finding_of(failed, seconds);
  const std::string signature =
      failed.pair ? converter_signature(*failed.pair)
                  : signature_of(failed, signatures_, runtime_, before_run, is_old_);
  if (signatures_.contains(signature)) return signatures_.at(signature);
  const std::optional<std::string> finding =
      failed.pair ? converter_finding_of(failed, seconds) : model_finding_of(failed, seconds);
  if (finding) learn(signature, *finding);
  return finding;
}

std::optional<std::string> Triage::program_finding_of(const Attempt& failed, double seconds) try {
  std::optional<Reduction> reduction;
  const auto take = [&](const Reduction& better) {
    reduction = better;
    const auto known = signatures_.find(program_signature(better));
    if (known != signatures_.end()) throw Recognised{known->second};
  };
  take({.test_case = failed.test.test_case, .failure = failed.trial});
  reduce_program_test(failed, signatures_, runtime_, before_run, is_old_, take);
  // The script of a wrong result is run as it is saved, and in a fresh process too.
  if (failed.trial.verdict() != Verdict::wrong) {
    Runtime fresh(limits_, runtime_.concurrency());
    if (judge_gravest(reduction->test_case, fresh, {}).verdict() != failed.trial.verdict())
      return {};
  }
  look_for_known_cause(*reduction, runtime_);
  const Finding finding = finding_for(*reduction);
  if (!add(finding, failed.test.record.number, seconds,
           [&](const fs::path& folder) { return save_(*reduction, folder); })) {
    return {};
  }
  learn(program_signature(*reduction), finding.id);
  return finding.id;
} catch (const Recognised& old) {
  return old.finding;
} catch (const TracerLost&) {
  return {};
}

std::optional<std::string> Triage::model_finding_of(const Attempt& failed, double seconds) {
  std::optional<Reduction> reduction;
  try {
    reduction = reduce_to_root(
        failed.test.test_case, failed.trial.verdict(),
        [&](const Case& test_case) { return reduce(test_case); }, runtime_);
  } catch (const Recognised& old) {
    return old.finding;
  }
  // A worker that has served other models may be at fault by now.
  std::optional<Runtime> fresh;
  reduction = confirm(std::move(reduction), failed,
                      [&]() -> Runtime& { return fresh.emplace(limits_, runtime_.concurrency()); });
  if (!reduction || reduction->failure.verdict() == Verdict::overflow) return {};
  look_for_known_cause(*reduction, *fresh);
  Finding finding = finding_for(*reduction);
  // Each way to be empty would give another finding, and none says more than the first with its
  // verdict.
  const auto first = first_of_bug_.find(finding.diagnosis.bug + finding.verdict);
  const bool is_known = ids_.contains(finding.id) || earlier_.contains(finding.id);
  if (!is_known && first != first_of_bug_.end() && has_empty_tensor(reduction->test_case))
    finding.id = first->second;
  add(finding, failed.test.record.number, seconds,
      [&](const fs::path& folder) { return save_(*reduction, folder); });
  if (const auto signature = kernel_signature(*reduction)) learn(*signature, finding.id);
  return finding.id;
}

std::optional<std::string> Triage::converter_finding_of(const Attempt& failed, double seconds) {
  const auto reduced = reduce_through(failed, converter_->command, runtime_, before_run);
  if (!reduced) return {};
  const Finding finding = converter_finding(reduced->pair);
  add(finding, failed.test.record.number, seconds, [&](const fs::path& folder) {
    converter_->save(*reduced, folder);
    return true;
  });
  learn(converter_signature(reduced->pair), finding.id);
  return finding.id;
}

bool Triage::add(Finding finding, int64_t test, double seconds,
                 const std::function<bool(const fs::path&)>& save) {
  if (ids_.contains(finding.id) || earlier_.contains(finding.id)) return true;
  finding.test = test;
  finding.seconds = seconds;
  if (!save(store_.folder() / finding.path())) return false;
  unrecorded_findings_.push_back(finding);
  remember(finding);
  return true;
}

void Triage::learn(const std::string& signature, const std::string& finding) {
  unrecorded_signatures_.insert(*signatures_.try_emplace(signature, finding).first);
}

void Triage::record() {
  for (const Finding& finding : std::exchange(unrecorded_findings_, {})) store_.add(finding);
  for (const auto& [signature, finding] : std::exchange(unrecorded_signatures_, {}))
    store_.add_signature(signature, finding);
}

void Triage::examine(Attempt& failed, double seconds) {
  TestRecord& record = failed.test.record;
  if (!failed.pair && is_disallowed(failed, runtime_)) {
    record.outcome = "disallowed";
    return;
  }
  const std::optional<std::string> finding = finding_of(failed, seconds);
  if (!finding) {
    record.outcome = "unconfirmed";
    return;
  }
  record.finding = *finding;
  adopt(*finding, record.number, seconds);
}

}  // namespace ulpine
