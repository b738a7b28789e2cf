#include "api/scan.h"

#include <atomic>

#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/files.h"
#include "base/warnings.h"
#include "judge/runtime.h"
#include "process/installation.h"
#include "views/scan_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

std::vector<scan::UnitResult> scan_units(const std::vector<scan::Unit>& units,
                                         scan::UnitScanner& scanner, int jobs, const Hooks& hooks) {
  std::vector<scan::UnitResult> results(units.size());
  std::atomic<size_t> begun = 0;
  run_concurrently(units.size(), cores_of({.jobs = jobs}), [&](size_t i) {
    hooks.progress(fmt::format("{} of {}: {}", ++begun, units.size(), units[i].file.string()));
    results[i] = scanner.scan(units[i]);
  });
  return results;
}

void write_findings(const scan::Findings& findings, const fs::path& out) {
  if (findings.failures.size() == findings.files && was_filled_with(out, "scan")) {
    return warn("nothing was scanned, so {} keeps its earlier results", out.string());
  }
  refill_folder(out, {"scan"}, [&](const fs::path& folder) {
    write_file(folder / "scan.json", findings_json(findings));
    write_file(folder / "scan.sarif", findings_sarif(findings));
  });
}

}  // namespace

scan::Tools scan_tools(const ScanRequest& request) {
  return scan::set_up_tools(own_file("share/ulpine/scan/setup"), request.settings.plugin_names);
}

Reply<scan::Findings> perform(const ScanRequest& request, const Hooks& hooks) {
  if (request.selection.inputs.empty()) {
    throw InputError("name something to scan", "see ulpine scan --help");
  }
  const scan::Units gathered = scan::gather_units(request.selection);
  make_directories(request.out);
  if (!request.out.empty()) require_refillable(request.out, {"scan"});
  scan::UnitScanner scanner(scan_tools(request), request.settings);
  std::vector<scan::UnitResult> results = scan_units(gathered.units, scanner, request.jobs, hooks);
  for (const scan::UnitResult& result : results) {
    if (!result.plugin_output.empty()) request.on_plugin_output(result.plugin_output);
  }
  Reply<scan::Findings> reply{scan::merge(std::move(results), fs::current_path(), request.all)};
  scan::Findings& findings = reply.report;
  findings.left_out = gathered.left_out;
  if (!gathered.warning.empty()) findings.warnings.insert(gathered.warning);
  if (request.baseline) compare_with(*request.baseline, findings);
  for (const std::string& warning : findings.warnings) warn_once(warning);
  try {
    if (!request.out.empty()) write_findings(findings, request.out);
  } catch (const std::exception&) {
    reply.failure = std::current_exception();
  }
  if (!findings.failures.empty()) reply.status = kNotJudged;
  if (findings.has_baseline && findings.new_sites() > 0) reply.status = kFinding;
  return reply;
}

}  // namespace ulpine
