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

Cell change_of(const Replayed& result) {
  if (result.fixed()) return {"fixed", Colour::green};
  if (result.trial.known) return result.trial.change == Change::old ? "old" : "known";
  if (result.trial.change != Change::none) return {name_of(result.trial.change), Colour::red};
  if (!is_finding(result.trial.verdict())) return result.was_failure() ? "cannot tell" : "";
  return {result.was_failure() || result.was.empty() ? "still fails" : "newly fails", Colour::red};
}

}  // namespace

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
  text += "\n" + outcomes_line(report.totals) +
          tests_line("old, as the baseline fails too", report.old_tests) +
          tests_line("no longer supported", report.lost_tests) +
          tests_line("fixed since the baseline", report.fixed_tests) + stale_lines(report.stale);
  if (report.findings.empty()) return text;

  const bool of_converter = report.findings.front().backend == kConverter;
  std::vector<Row> rows = {
      {"finding", "verdict", "tests", "operators", of_converter ? "" : "passes", "detail"}};
  std::vector<Finding> new_first = report.findings;
  std::ranges::stable_partition(
      new_first, [&](const Finding& each) { return !report.known.contains(each.id); });
  for (const Finding& finding : new_first) {
    const bool known = report.known.contains(finding.id);
    rows.push_back(
        {finding.id,
         {finding.verdict + (known ? " (known)" : ""), known ? Colour::none : Colour::red},
         grouped(finding.hits),
         joined(finding.ops, 40),
         joined(finding.passes, 40),
         point_of(finding.summary, 60)});
  }
  return text + "\n" + table(std::move(rows), style) +
         printable(fmt::format("each has a report.md and {}, in {}",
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
  return text + stale_lines(report.stale);
}

}  // namespace ulpine
