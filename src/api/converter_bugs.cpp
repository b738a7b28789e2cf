#include "api/converter_bugs.h"

#include "api/compare.h"
#include "artifacts/folders/folders.h"
#include "artifacts/folders/pair_folder.h"
#include "base/error.h"
#include "base/files.h"
#include "base/seal.h"
#include "frontends/onnx/model_family.h"
#include "judge/trial.h"
#include "process/process.h"

namespace ulpine {

Reply<PairReduceReport> perform_on_pair(const ReduceRequest& request,
                                        const std::optional<std::string>& through,
                                        const Hooks& hooks) {
  const Stopwatch clock;
  const CompareRequest whole{request, through, {}, 0};
  Runtime runtime(request.limits, 1);
  PairReduceReport report{blank_report(whole, runtime)};
  Case test_case;
  diff::ModelPair pair;
  try {
    test_case = load_first_model(whole);
    pair = compare_requested(whole, test_case, runtime, hooks);
  } catch (const Unsupported& lack) {
    pair.result = {.verdict = Verdict::unsupported, .message = our_lack(lack.what())};
  }
  report.comparison.result = pair.result;
  if (!is_finding(pair.result.verdict)) return {report, exit_status(pair.result.verdict)};

  const FolderOwner owner{
      "reduce", "compare",
      checksum_text(fmt::format("{} {}", fingerprint(test_case.subject->model()),
                                through.value_or(request.models.back())))};
  require_refillable(request.out, owner);
  hooks.catch_interrupts();
  hooks.progress("reducing");
  const auto stop = [&] {
    if (hooks.interrupted() || clock.seconds() >= request.seconds.value_or(HUGE_VAL))
      report.finished = false;
    return !report.finished;
  };
  diff::FailingPair small = diff::with_failing_inputs(pair, test_case);
  small = through ? diff::shrink_through(small, *through, runtime, stop)
                  : diff::cut_to_difference(small, runtime);
  refill_folder(request.out, owner, [&](const std::filesystem::path& draft) {
    write_pair(draft, small, through.value_or(""));
  });
  report.comparison = report_of_pair(small.pair, request.out);
  report.comparison.environment = runtime.environment();
  report.folder = request.out;
  report.nodes = std::ssize(small.pair.a->graph().nodes);
  report.original_nodes = std::ssize(pair.a->graph().nodes);
  return {std::move(report), kFinding};
}

Reply<HuntReport> perform_through(const FuzzRequest& request, const std::string& command,
                                  const Hooks& hooks) {
  if (!request.run.seconds && !request.run.count)
    refuse("say when to stop, with --time or --count");
  Random random(0);
  generate_graph(random, request.plan.generate);  // refuses options that allow no test
  make_directories(request.out);
  Runtime runtime(request.limits, cores_of(request.limits));
  hooks.catch_interrupts();
  const diff::Hunt hunt{
      .command = command,
      .seed = request.seed.value_or(0),
      .generate = request.plan.generate,
      .graphs = request.plan.kind != TestKind::near_misses,
      .near_misses = request.plan.kind != TestKind::graphs,
      .seconds = request.run.seconds,
      .count = request.run.count,
      .interrupted = hooks.interrupted,
      .on_bug =
          [&](const diff::ConverterBug& bug, const diff::FailingPair& small) {
            if (std::filesystem::exists(request.out / bug.id)) return;
            add_folder(request.out, bug.id, [&](const std::filesystem::path& draft) {
              write_pair(draft, small, command);
            });
          },
      .on_progress =
          [&](const diff::HuntResult& so_far) {
            hooks.progress(fmt::format("{} tests, {} findings", so_far.tests, so_far.bugs.size()));
          }};
  HuntReport report{runtime.environment(), command, request.out, hunt_for_bugs(hunt, runtime)};
  const bool judged = report.result.outcomes.contains(std::string(name_of(Verdict::ok)));
  const ExitStatus status = !report.result.bugs.empty() ? kFinding : judged ? kAllOk : kNotJudged;
  return {std::move(report), status};
}

}  // namespace ulpine
