#include "views/campaign_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/gist.h"
#include "tools/campaign/converter_tests.h"
#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

std::string joined(const std::vector<std::string>& words, size_t length) {
  return shortened(fmt::to_string(fmt::join(words, " ")), length);
}

std::string outcomes_line(const Totals& totals) {
  std::vector<std::pair<std::string, int64_t>> counts(totals.outcomes.begin(),
                                                      totals.outcomes.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& count) { return count.second; });
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [outcome, count] : counts) parts.push_back(grouped(count) + " " + outcome);
  return printable_lines(fmt::to_string(fmt::join(parts, ", ")), "  ");
}

std::string tests_line(std::string_view what, std::span<const int64_t> tests) {
  constexpr size_t kMostNamed = 10;
  if (tests.empty()) return {};
  return fmt::format("{}: {}, which replay --test runs: {}{}\n", what,
                     counted(std::ssize(tests), "test"),
                     fmt::join(tests.first(std::min(tests.size(), kMostNamed)), " "),
                     tests.size() > kMostNamed ? " ..." : "");
}

std::string coverage_line(std::span<const PartCoverage> parts) {
  int64_t reached = 0;
  int64_t size = 0;
  int64_t untouched = 0;
  for (const PartCoverage& part : parts) {
    reached += std::ssize(part.reached);
    size += part.size;
    untouched += part.reached.empty() ? 1 : 0;
  }
  if (size == 0) return {};
  return fmt::format("reached {} of {} blocks or lines ({}%), and nothing in {} of {}\n",
                     grouped(reached), grouped(size), 100 * reached / size, untouched,
                     counted(std::ssize(parts), "part"));
}

constexpr auto kClassHeadings = std::to_array<std::string_view>(
    {"wrong results, on ordinary shapes and types", "errors, crashes and hangs",
     "on empty tensors or rare types", "of a known cause, which the report names",
     "features that the backend says it lacks"});
static_assert(kClassHeadings.size() == kBugClassNames.size());

// Those with a new finding come first.
std::string bugs_table(std::vector<Bug> bugs, const std::set<std::string>& known, Style style) {
  const auto is_new = [&](const Finding& each) { return !known.contains(each.id); };
  std::ranges::stable_partition(
      bugs, [&](const Bug& bug) { return std::ranges::any_of(bug.findings, is_new); });
  std::vector<Row> rows = {{"bug", "finding", "verdict", "tests", "what is wrong"}};
  for (const Bug& bug : bugs) {
    for (const Finding& finding : bug.findings) {
      const bool says_why = finding.diagnosis.title.find(": ") != std::string::npos;
      rows.push_back({&finding == bug.findings.data() ? bug.diagnosis().bug : "",
                      finding.id,
                      {finding.verdict + (is_new(finding) ? "" : " (known)"),
                       is_new(finding) ? Colour::red : Colour::none},
                      grouped(finding.hits),
                      shortened(finding.diagnosis.title +
                                    (says_why ? "" : ": " + point_of(finding.summary, 60)),
                                140)});
    }
  }
  return table(std::move(rows), style);
}

std::string history_table(const ReplayReport& report, Style style) {
  if (report.histories.empty()) return {};
  const auto version = [&](std::optional<size_t> place) {
    return place ? report.versions[*place] : "";
  };
  std::vector<Row> rows = {{"bug"}};
  rows[0].insert(rows[0].end(), report.versions.begin(), report.versions.end());
  rows[0].insert(rows[0].end(), {"began in", "ended in", "what is wrong"});
  for (const BugHistory& history : report.histories) {
    Row& row = rows.emplace_back(Row{history.bug});
    for (const std::optional<bool> fails : history.fails)
      row.push_back(!fails   ? Cell("?")
                    : *fails ? Cell("fails", Colour::red)
                             : Cell("ok", Colour::green));
    row.insert(row.end(),
               {version(history.began()), version(history.ended()), shortened(history.title, 80)});
  }
  return "\n" + table(std::move(rows), style);
}

Cell change_of(const Replayed& result) {
  if (result.fixed()) return {"fixed", Colour::green};
  if (result.trial.known) return result.trial.change == Change::old ? "old" : "known";
  if (result.trial.change != Change::none) return {name_of(result.trial.change), Colour::red};
  if (!is_finding(result.trial.verdict())) return result.was_failure() ? "cannot tell" : "";
  return {result.was_failure() || result.was.empty() ? "still fails" : "newly fails", Colour::red};
}

}  // namespace

std::vector<Bug> CampaignReport::bugs() const {
  std::vector<Finding> ranked = findings;
  std::ranges::stable_sort(ranked, {}, [](const Finding& each) { return each.diagnosis.kind; });
  std::vector<Bug> bugs;
  for (const Finding& finding : ranked) {
    auto bug = std::ranges::find(bugs, finding.diagnosis.bug,
                                 [](const Bug& each) { return each.diagnosis().bug; });
    if (bug == bugs.end()) bug = bugs.emplace(bug);
    bug->findings.push_back(finding);
    bug->tests += finding.hits;
  }
  std::ranges::stable_sort(
      bugs, {}, [](const Bug& each) { return std::pair(each.diagnosis().kind, -each.tests); });
  return bugs;
}

int64_t CampaignReport::new_findings() const {
  return std::ranges::count_if(findings,
                               [&](const Finding& each) { return !known.contains(each.id); });
}

bool CampaignReport::baseline_seems_broken() const {
  return !fixed_tests.empty() && !totals.outcomes.contains("ok");
}

bool CampaignReport::has_judged() const {
  return lost_tests.empty() && !baseline_seems_broken() &&
         (totals.outcomes.contains("ok") || !findings.empty() || !old_tests.empty());
}

std::string campaign_status(const Totals& totals, size_t findings) {
  const double rate = static_cast<double>(totals.tests) / std::max(totals.seconds, 1e-3);
  return fmt::format("{} in {:.0f} s ({:.{}f} a second), {}", counted(totals.tests, "test"),
                     totals.seconds, rate, rate < 10 ? 1 : 0,
                     counted(static_cast<int64_t>(findings), "finding"));
}

std::string campaign_text(const CampaignReport& report, Style style) {
  std::string text = campaign_status(report.totals, report.findings.size());
  if (!report.known.empty()) text += fmt::format(", {} of them new", report.new_findings());
  text += "\n" + outcomes_line(report.totals) + coverage_line(report.coverage) +
          tests_line("old, as the baseline fails too", report.old_tests) +
          tests_line("no longer supported", report.lost_tests) +
          tests_line("fixed since the baseline", report.fixed_tests) + stale_lines(report.stale);
  if (report.findings.empty()) return text;

  const bool of_converter = report.findings.front().backend == kConverter;
  const std::vector<Bug> bugs = report.bugs();
  for (auto first = bugs.begin(); first != bugs.end();) {
    const BugClass kind = first->diagnosis().kind;
    const auto end = std::find_if(first, bugs.end(),
                                  [&](const Bug& bug) { return bug.diagnosis().kind != kind; });
    text += fmt::format("\n{}: {}\n{}", counted(end - first, "bug"),
                        kClassHeadings.at(static_cast<size_t>(kind)),
                        bugs_table({first, end}, report.known, style));
    first = end;
  }
  return text + "\n" +
         printable(fmt::format("each finding has a report.md and {}, in {}",
                               of_converter ? "both models" : "a repro.py",
                               (report.folder / "findings").string())) +
         "\n" +
         (report.of_users_model ? "note: a finding may hold your model's own weights or inputs; "
                                  "its report.md names them\n"
                                : "");
}

std::string replay_text(const ReplayReport& report, Style style) {
  const auto failing = std::ranges::count_if(
      report.results, [](const Replayed& result) { return is_finding(result.trial.verdict()); });
  std::string text =
      printable(fmt::format("{}: {} replayed, {} failing, {} fixed", report.source,
                            grouped(report.replayed), grouped(failing),
                            grouped(std::ranges::count_if(report.results, &Replayed::fixed)))) +
      "\n";
  std::vector<Row> rows = {{"id", "was", "now", "", "backend", "operators", "passes", "detail"}};
  std::vector<Replayed> new_first = report.results;
  std::ranges::stable_partition(new_first, [](const Replayed& each) { return !each.trial.known; });
  for (const Replayed& result : new_first) {
    const BackendTrial& trial = result.trial;
    rows.push_back({result.id, result.was, std::string(name_of(trial.verdict())), change_of(result),
                    shortened(backend_title(trial), 50), joined(result.ops, 40),
                    joined(result.passes, 40), trial_summary(trial)});
  }
  if (rows.size() > 1) text += table(std::move(rows), style);
  for (const Replayed& result : report.results) text += own_values_line(result.trial);
  return text + history_table(report, style) + stale_lines(report.stale);
}

}  // namespace ulpine
