#include "api/common/known.h"

#include <algorithm>

#include "base/error.h"
#include "judge/folders/case_io.h"
#include "tools/campaign/program_findings.h"

namespace ulpine {
namespace {

// Some faults come and go.
constexpr int kTriesOfAReproducer = 3;

// Empty if it is for none of the backends, or cannot be run as it was.
std::optional<BackendTrial> tried(const std::filesystem::path& reproducer,
                                  std::span<const BackendSpec> backends, ReplayTarget target,
                                  Runtime& runtime) try {
  const auto choose = [&](const BackendSpec& stored) {
    for (const BackendSpec& backend : backends) {
      if (stored.name == backend.name) target.asked = backend;
    }
  };
  if (!program_in(reproducer)) {
    load_case(reproducer, {}, {.all = true}, [&](const Case& stored) {
      if (!stored.backends.empty()) choose(stored.backends.front());
    });
  } else if (const std::optional<Finding> finding = recorded_finding(reproducer)) {
    choose(parse_spec(finding->backend));
  }
  std::optional<BackendTrial> trial;
  for (int tries = 0; target.asked && tries < kTriesOfAReproducer; ++tries) {
    trial = replay_folder(reproducer, target, runtime).trial;
    if (trial->verdict() != Verdict::ok) break;
  }
  return trial;
} catch (const InputError&) {
  return {};
}

}  // namespace

KnownBugs::KnownBugs(std::span<const std::filesystem::path> sources) {
  for (const std::filesystem::path& source : sources) {
    if (std::error_code absent; !std::filesystem::is_directory(source, absent)) {
      std::ranges::move(read_known(source), std::back_inserter(entries_));
      continue;
    }
    campaigns_.push_back(source);
    for (const Finding& finding : Store(source).findings())
      entries_.push_back(
          {.reproducer = source / finding.path(), .file = source, .text = finding.path()});
  }
}

void KnownBugs::try_reproducers(std::span<const BackendSpec> backends, const ReplayTarget& target,
                                Runtime& runtime) {
  std::vector<std::optional<BackendTrial>> trials(entries_.size());
  run_concurrently(entries_.size(), runtime.concurrency(), [&](size_t i) {
    if (!entries_[i].reproducer.empty())
      trials[i] = tried(entries_[i].reproducer, backends, target, runtime);
  });
  for (size_t i = 0; i < trials.size(); ++i) {
    if (!trials[i]) continue;
    entries_[i].passed = trials[i]->verdict() == Verdict::ok;
    if (trials[i]->change == Change::regression)
      regressions_.insert(entries_[i].reproducer.filename());
  }
}

KnownFindings KnownBugs::findings(bool of_regressions) const {
  KnownFindings known{campaigns_};
  for (const KnownEntry& entry : entries_) {
    const std::string id = entry.reproducer.filename();
    if (!id.empty() && !entry.passed && (!of_regressions || regressions_.contains(id)))
      known.ids.insert(id);
  }
  return known;
}

std::vector<KnownEntry> KnownBugs::stale(bool of_models) const {
  std::vector<KnownEntry> stale;
  std::ranges::copy_if(entries_, std::back_inserter(stale), [&](const KnownEntry& entry) {
    return entry.is_stale() && (of_models || !entry.reproducer.empty());
  });
  return stale;
}

}  // namespace ulpine
