#include "views/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "views/layers_text.h"
#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

// Past this many rows, a table leaves out those that need no attention.
constexpr size_t kAllRows = 40;

bool needs_attention(const BackendTrial& trial) {
  return trial.verdict() != Verdict::ok && !trial.known;
}

std::string samples_phrase(const Group& group) {
  const Verdict verdict = group.worst().verdict();
  const auto alike = std::ranges::count(group.trials, verdict, &BackendTrial::verdict);
  return fmt::format("{} of {} {} {}", alike, group.trials.size(),
                     group.worst().step ? "steps" : "samples", name_of(verdict));
}

std::string block(const Group& group, Style style) {
  const BackendTrial& trial = group.worst();
  std::string title = fmt::format("{} on {}", backend_title(trial), group.model->model);
  if (trial.truth != kReference && !trial.judgement.outputs.empty()) {
    title += ", against " + (trial.truth == kExpected ? "the stored outputs" : trial.truth);
  }
  std::string text = fmt::format("{}{}  {}\n", shouted(trial.verdict(), style), trial.standing(),
                                 printable(title));
  if (group.trials.size() > 1) {
    text += fmt::format("  {}; this is {} {}\n", samples_phrase(group),
                        trial.step ? "step" : "sample", trial.sample);
  }
  text += trial_details(trial);
  if (!trial.hint.empty()) text += fmt::format("hint: {}\n", printable(trial.hint));
  if (!trial.saved.empty()) text += fmt::format("saved: {}\n", printable(trial.saved));
  return text + own_values_line(trial);
}

// How many groups had each verdict, gravest first. Known deviations are counted apart.
struct Tally {
  std::map<Verdict, int64_t, std::greater<>> fresh;
  int64_t known = 0;
  std::string excuse = "known";

  void add(const Group& group) {
    const BackendTrial& trial = group.worst();
    if (trial.change == Change::old) excuse = "old";
    ++(trial.known ? known : fresh[trial.verdict()]);
  }
};

std::string headline(const Report& report, std::span<const Group> groups, Style style) {
  Tally tally;
  for (const Group& group : groups) tally.add(group);
  std::vector<std::string> parts;
  const auto refused = std::ranges::count_if(
      report.models, [](const ModelReport& model) { return model.refusal.has_value(); });
  if (refused > 0) parts.push_back(fmt::format("{} refused", grouped(refused)));
  for (const auto& [verdict, count] : tally.fresh) {
    parts.push_back(fmt::format("{} {}", grouped(count), name_of(verdict)));
  }
  if (tally.known > 0) parts.push_back(fmt::format("{} {}", grouped(tally.known), tally.excuse));

  const Verdict gravest = tally.fresh.empty() ? Verdict::ok : tally.fresh.begin()->first;
  const std::string answer =
      refused > 0 ? style.paint("BAD INPUT", Colour::red) : shouted(gravest, style);
  const std::string checked = report.models.size() == 1
                                  ? printable(report.models.front().model)
                                  : counted(std::ssize(report.models), "model");
  return fmt::format("{}  {}: {}\n", answer, checked, fmt::join(parts, ", "));
}

Cell verdict_cell(const BackendTrial& trial) {
  return {fmt::format("{}{}", name_of(trial.verdict()), trial.standing()),
          trial.known ? Colour::none : colour_of(trial.verdict())};
}

std::string results_table(const Report& report, std::span<const Group> groups, Style style) {
  const bool one_model = report.models.size() == 1;
  std::vector<Row> rows = {one_model ? Row{"verdict", "backend", "version", "detail"}
                                     : Row{"verdict", "model", "backend", "detail"}};
  std::vector<Group> new_first(groups.begin(), groups.end());
  if (!one_model)
    std::ranges::stable_partition(new_first,
                                  [](const Group& group) { return !group.worst().known; });
  for (const Group& group : new_first) {
    const BackendTrial& trial = group.worst();
    if (groups.size() > kAllRows && !needs_attention(trial) && trial.change != Change::fixed)
      continue;
    std::string detail = trial_summary(trial);
    if (group.trials.size() > 1) detail = fmt::format("{}; {}", samples_phrase(group), detail);
    rows.push_back(one_model ? Row{verdict_cell(trial), trial.backend, trial.version, detail}
                             : Row{verdict_cell(trial), group.model->model, trial.backend, detail});
  }
  for (const ModelReport& model : report.models) {
    if (model.refusal) rows.push_back({{"refused", Colour::red}, model.model});
  }
  return rows.size() == 1 ? "" : table(std::move(rows), style);
}

std::string counts_table(std::span<const Group> groups, Style style) {
  Tally all;
  std::vector<std::pair<const BackendTrial*, Tally>> backends;
  for (const Group& group : groups) {
    const BackendTrial& first = group.trials.front();
    auto backend = std::ranges::find(backends, first.backend,
                                     [](const auto& entry) { return entry.first->backend; });
    if (backend == backends.end()) backend = backends.insert(backend, {&first, {}});
    backend->second.add(group);
    all.add(group);
  }
  std::vector<Row> rows = {{"backend", "version"}};
  for (const auto& [verdict, count] : all.fresh)
    rows[0].emplace_back(std::string(name_of(verdict)));
  if (all.known > 0) rows[0].emplace_back(all.excuse);
  for (auto& [trial, tally] : backends) {
    Row& row = rows.emplace_back(Row{trial->backend, trial->version});
    for (const auto& [verdict, count] : all.fresh) row.emplace_back(grouped(tally.fresh[verdict]));
    if (all.known > 0) row.emplace_back(grouped(tally.known));
  }
  return table(std::move(rows), style);
}

std::string overview(const Report& report, std::span<const Group> groups, Style style) {
  std::string text = headline(report, groups, style) + results_table(report, groups, style);
  const bool one_model = report.models.size() == 1;
  for (const Group& group : groups) {
    const BackendTrial& trial = group.worst();
    if (needs_attention(trial) && (one_model || is_finding(trial.verdict()))) {
      text += "\n" + block(group, style);
    }
  }
  if (!one_model && !groups.empty()) text += "\n" + counts_table(groups, style);
  return text;
}

}  // namespace

std::string check_text(const Report& report, Style style) {
  const std::vector<Group> groups = groups_of(report);
  std::string text;
  if (report.models.size() > 1 || groups.size() > 1) {
    text = overview(report, groups, style);
  } else if (!groups.empty()) {
    text = block(groups.front(), style);
  }
  for (const Group& group : groups) {
    for (const BackendTrial& trial : group.trials) {
      if (trial.layers) text += "\n" + layers_text(trial, group.model->model, style);
    }
  }
  const auto failing = std::ranges::find_if(groups, [](const Group& group) {
    const BackendTrial& trial = group.worst();
    return needs_attention(trial) && trial.verdict() > Verdict::overflow && trial.backend != kGot &&
           !trial.of_kernel;
  });
  if (failing != groups.end() && failing->worst().step) {
    // Only a saved step has its inputs.
    const BackendTrial& step = failing->worst();
    text += step.saved.empty() ? "next: add -o DIR, to save this step for bisect and reduce\n"
                               : next_line("bisect", step.saved, step, {});
  } else if (failing != groups.end() && report.repeated) {
    text += next_line("bisect", failing->model->model, failing->worst(), *report.repeated);
  }
  if (report.look_like_versions) {
    const std::vector<std::string> words = {"compare", as_operand(report.models[0].model),
                                            as_operand(report.models[1].model)};
    text += fmt::format("note: each model was checked by itself; to compare the two: {}\n",
                        ulpine_command(words));
  }
  return text + stale_lines(report.unmatched_known);
}

std::string run_text(const Report& report, Style style) {
  std::string text;
  for (const ModelReport& model : report.models) {
    for (const BackendTrial& trial : model.trials) {
      if (trial.verdict() != Verdict::ok) {
        text += block({&model, {&trial, 1}}, style);
        continue;
      }
      std::vector<Row> rows;
      rows.reserve(trial.files.size());
      for (const auto& [name, type, file] : trial.files) rows.push_back({name, type, file});
      text += printable(fmt::format("ran {} on {}", backend_title(trial), model.model)) + "\n";
      text += table(std::move(rows), style) + trial_details(trial);
    }
  }
  return text;
}

std::string refusal_text(const Refusal& refusal, Style style) {
  // Lines after the first are indented, so that none can pass for one of ours.
  const auto labelled = [](const std::string& label, std::string_view message) {
    const std::string lines = printable_lines(message, "  ");
    return lines.empty() ? lines : label + lines.substr(1);
  };
  return labelled(style.paint("error:", Colour::red), refusal.message) +
         labelled("hint:", refusal.hint);
}

}  // namespace ulpine
