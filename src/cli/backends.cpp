#include <memory>

#include "backend/installed.h"
#include "backend/launch.h"
#include "base/error.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "views/json.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

struct BackendsFlags {
  std::vector<BackendSpec> backends;
  Limits limits;
  bool json = false;
};

BackendReport inspect(const BackendSpec& spec, const Limits& limits) {
  const BackendKind& kind = backend_kind(spec.name);
  BackendReport report{.name = to_string(spec), .summary = std::string(kind.summary)};
  if (kind.worker == BackendKind::Worker::command && spec.options.empty()) {
    report.installed = true;
    report.description = {.product = "command", .options = launch_options(kind)};
    return report;
  }
  try {
    // A pool of its own, so that the compilers are not all in memory at once.
    WorkerPool pool(
        {.timeout_seconds = limits.timeout_seconds, .memory_bytes = limits.memory_bytes});
    report.description = pool.describe(spec);
    report.installed = true;
  } catch (const InputError& error) {
    if (!spec.options.empty()) throw;
    report.problem = error.what();
    if (kind.worker == BackendKind::Worker::python && !is_users_class(spec.name)) {
      report.setup = install_command({spec.name});
    }
  }
  return report;
}

std::vector<BackendReport> inspect_all(std::span<const BackendSpec> specs, const Limits& limits) {
  std::vector<BackendReport> reports(specs.size());
  Progress progress;
  run_concurrently(specs.size(), limits.jobs > 0 ? limits.jobs : available_cores(), [&](size_t i) {
    progress.show("asking " + to_string(specs[i]));
    reports[i] = inspect(specs[i], limits);
  });
  return reports;
}

ExitStatus backends(const BackendsFlags& flags) {
  std::vector<BackendSpec> specs = flags.backends;
  if (specs.empty()) {
    for (const BackendKind& kind : all_backends()) specs.push_back({std::string(kind.name)});
  }
  const std::vector<BackendReport> reports = inspect_all(specs, flags.limits);
  print(flags.json ? backends_json(reports)
                   : backends_text(reports, !flags.backends.empty(), stdout_style()));
  return kAllOk;
}

}  // namespace

Verb backends_verb() {
  const auto flags = std::make_shared<BackendsFlags>();
  Option named = backend_option(flags->backends, "Show these in full, with their keys and passes");
  named.names = "SPEC";
  return {"backends", "What can I test here, and how do I get the rest?",
          "  ulpine backends\n"
          "  ulpine backends ort tvm:python=/path/to/venv/bin/python",
          concatenated({{named, backend_option(flags->backends, "The same as SPEC"),
                         json_option(flags->json)},
                        limit_options(flags->limits)}),
          [flags] { return backends(*flags); }};
}

}  // namespace ulpine
