#include "views/mutate_report.h"

#include <fmt/format.h>

#include "judge/lineage.h"
#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {

std::map<std::string, int64_t> MutateReport::kinds() const {
  std::map<std::string, int64_t> counts;
  for (const Mutation& mutation : last.lineage->mutations) ++counts[mutation.kind];
  return counts;
}

std::vector<std::string> MutateReport::files() const {
  std::vector<std::string> saved;
  for (int64_t id = 1; id <= plan.count; ++id) {
    if (plan.saves(id)) saved.push_back(mutant_path(folder, id));
  }
  return saved;
}

std::string mutate_text(const MutateReport& report) {
  std::string text =
      fmt::format("{} of {} in {}, from {} to {}\n", counted(std::ssize(report.files()), "mutant"),
                  printable(report.model), printable(report.folder.string()),
                  counted(std::ssize(report.last.lineage->seed->graph().nodes), "node"),
                  grouped(std::ssize(report.last.subject->graph().nodes)));
  for (const auto& [kind, count] : report.kinds()) {
    text += fmt::format("  {:>6}  {}\n", grouped(count), kind);
  }
  return text + next_line("check", report.folder, {.backend = report.backend}, {});
}

}  // namespace ulpine
