#include "tools/bisect/culprit.h"

#include <algorithm>
#include <span>

namespace ulpine {
namespace {

// The key that takes passes away. Every other list of passes adds them.
constexpr std::string_view kDisable = "disable";
constexpr size_t kMostAlternatives = 2;

bool has(std::span<const std::string> list, const std::string& item) {
  return std::ranges::find(list, item) != list.end();
}

Passes joined(Passes first, std::span<const std::string> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Passes given_for(const BackendSpec& backend, std::string_view key) {
  const auto found = backend.options.find(key);
  return found == backend.options.end() ? Passes() : found->second;
}

Passes apart_from(Passes passes, const Passes& these) {
  std::erase_if(passes, [&](const std::string& pass) { return has(these, pass); });
  return passes;
}

}  // namespace

std::string_view name_of(Culprit::Kind kind) {
  switch (kind) {
    case Culprit::Kind::passes: return "passes";
    case Culprit::Kind::optimiser: return "optimiser";
    case Culprit::Kind::kernel: return "kernel";
    case Culprit::Kind::against: return "against";
    case Culprit::Kind::backend: return "backend";
    case Culprit::Kind::given: return "given";
    default: return "unknown";
  }
}

PassSearch::PassSearch(BackendSpec backend, const Description& description, const Symptom& symptom)
    : backend_(std::move(backend)), description_(description), symptom_(symptom) {
  for (const OptionInfo& option : description.options) {
    if (!option.passes) continue;
    const Passes given = given_for(backend_, option.key);
    for (const std::string& pass :
         option.key == kDisable ? apart_from(option.choices, given) : given) {
      if (!has(removable_, pass)) removable_.push_back(pass);
    }
  }
}

BackendSpec PassSearch::without(const Passes& passes, const Passes& more) const {
  const Passes all = joined(passes, more);
  BackendSpec spec = backend_;
  for (const OptionInfo& option : description_.options) {
    if (!option.passes) continue;
    Passes& list = spec.options[option.key];
    list = apart_from(list, all);
    for (const std::string& pass : option.choices) {
      if (option.key == kDisable && has(all, pass)) list.push_back(pass);
    }
    if (list.empty()) spec.options.erase(option.key);
  }
  return spec;
}

// Some of `among` that cure it. A compiler may not work at all without certain passes, and those
// are found by halving, and kept.
std::optional<Passes> PassSearch::enough(const Passes& given, const Passes& among,
                                         const JudgeOn& judge) const {
  Passes spared;
  std::vector<std::span<const std::string>> pending = {among};
  while (!pending.empty()) {
    const std::span<const std::string> run = pending.back();
    pending.pop_back();
    if (run.empty()) continue;
    Passes tried = joined(spared, run);
    const BackendTrial trial = judge(without(given, tried));
    if (is_healthy(trial)) return tried;
    if (!symptom_.hidden_by(trial)) {
      spared = std::move(tried);
    } else if (run.size() > 1) {
      pending.push_back(run.subspan(run.size() / 2));
      pending.push_back(run.first(run.size() / 2));
    }
  }
  return {};
}

// Of several cures, the one whose passes run last: those before only prepare their ground, and a
// driver is listed before its rules.
std::optional<Passes> PassSearch::fewest(const Passes& given, const Passes& among,
                                         const JudgeOn& judge) const {
  const std::optional<Passes> suspects = enough(given, among, judge);
  if (!suspects) return {};
  Passes needed = given;
  std::span<const std::string> rest = *suspects;
  do {
    size_t cures = 0;  // from here on, the rest are enough
    for (size_t fails = rest.size(); fails - cures > 1;) {
      const size_t from = (cures + fails) / 2;
      (is_healthy(judge(without(joined(needed, rest.subspan(from))))) ? cures : fails) = from;
    }
    needed.push_back(rest[cures]);
    rest = rest.subspan(cures + 1);
  } while (!rest.empty() && !is_healthy(judge(without(needed))));
  return apart_from(removable_, apart_from(removable_, needed));
}

Culprit PassSearch::blame(const JudgeOn& judge) const {
  const BackendSpec plain = unoptimised(backend_, description_);
  const BackendTrial unoptimised_trial = judge(plain);
  const bool fails_plain = symptom_.shown_by(unoptimised_trial);
  if (fails_plain && plain != backend_) return {.kind = Culprit::Kind::kernel};
  if (const std::optional<Passes> passes = fewest({}, removable_, judge)) {
    return {.kind = Culprit::Kind::passes, .passes = *passes, .cure = without(*passes)};
  }
  if (is_healthy(unoptimised_trial)) return {.kind = Culprit::Kind::optimiser, .cure = plain};
  const bool has_switch = !description_.unoptimised.empty();
  return {.kind = fails_plain && has_switch ? Culprit::Kind::kernel : Culprit::Kind::unknown};
}

bool PassSearch::extend(Culprit& culprit, const JudgeOn& judge) const {
  if (!culprit.cure) return false;
  if (is_healthy(judge(*culprit.cure))) return true;
  if (culprit.kind != Culprit::Kind::passes) return false;
  const auto passes = fewest(culprit.passes, apart_from(removable_, culprit.passes), judge);
  if (passes) culprit = {.kind = culprit.kind, .passes = *passes, .cure = without(*passes)};
  return passes.has_value();
}

void PassSearch::narrow(Culprit& culprit, const JudgeOn& judge) const {
  if (culprit.kind == Culprit::Kind::optimiser) culprit.cure = unoptimised(backend_, description_);
  if (culprit.kind != Culprit::Kind::passes) return;
  if (culprit.passes.size() > 1) {
    culprit.passes = fewest({}, culprit.passes, judge).value_or(culprit.passes);
  }
  culprit.cure = without(culprit.passes);
}

void PassSearch::add_alternatives(Culprit& culprit, const JudgeOn& judge) const {
  if (culprit.kind != Culprit::Kind::passes) return;
  Passes among = apart_from(removable_, culprit.passes);
  while (culprit.alternatives.size() < kMostAlternatives) {
    const std::optional<Passes> other = fewest({}, among, judge);
    if (!other) return;
    culprit.alternatives.push_back(*other);
    among = apart_from(among, *other);
  }
}

}  // namespace ulpine
