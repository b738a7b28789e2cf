#include "views/mutate_report.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "judge/lineage.h"
#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

std::map<std::string, int64_t> count_kinds(const MutateReport& report) {
  std::map<std::string, int64_t> counts;
  for (const Mutation& mutation : report.last.lineage->mutations) ++counts[mutation.kind];
  return counts;
}

std::vector<std::string> saved_files(const MutateReport& report) {
  std::vector<std::string> files;
  for (int64_t id = 1; id <= report.plan.count; ++id) {
    if (report.plan.saves(id)) files.push_back(mutant_path(report.folder, id));
  }
  return files;
}

}  // namespace

std::string mutate_text(const MutateReport& report) {
  std::string text = fmt::format(
      "{} of {} in {}, from {} to {}\n", counted(std::ssize(saved_files(report)), "mutant"),
      printable(report.model), printable(report.folder.string()),
      counted(std::ssize(report.last.lineage->seed->graph().nodes), "node"),
      grouped(std::ssize(report.last.subject->graph().nodes)));
  for (const auto& [kind, count] : count_kinds(report)) {
    text += fmt::format("  {:>6}  {}\n", grouped(count), kind);
  }
  return text + next_line("check", report.folder, {.backend = "ort"}, {});
}

std::string mutate_json(const MutateReport& report) {
  const nlohmann::ordered_json json = {
      {"format", 1},
      {"model", report.model},
      {"folder", report.folder.string()},
      {"method", name_of(report.plan.method)},
      {"seed", report.plan.random_seed},
      {"mutations", report.plan.count},
      {"kinds", count_kinds(report)},
      {"seed_nodes", report.last.lineage->seed->graph().nodes.size()},
      {"nodes", report.last.subject->graph().nodes.size()},
      {"files", saved_files(report)},
      {"seconds", report.seconds}};
  return json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace ulpine
