#include "tools/campaign/confirm.h"

#include "judge/judge.h"
#include "tools/campaign/making/configuration.h"
#include "tools/campaign/root_cause.h"
#include "tools/reduce/own_values.h"

namespace ulpine {

bool is_disallowed(const Attempt& failed, Runtime& runtime) {
  if (failed.trial.verdict() == Verdict::wrong) return false;
  Case usual = failed.test.test_case;
  const BackendSpec& base = failed.test.base;
  usual.backends = {with_passes_of(base, usual.backends.front(), runtime.pool().describe(base))};
  return usual.backends != failed.test.test_case.backends &&
         judge_gravest(usual, runtime).verdict() != failed.trial.verdict();
}

std::optional<Reduction> reduce_to_root(const Case& test_case, Verdict verdict,
                                        const ReduceCase& reduce, Runtime& runtime) {
  const std::optional<Case> poisoned = with_poison(test_case, verdict, runtime);
  std::optional<Reduction> reduction = reduce(poisoned.value_or(test_case));
  if (!reduction) return {};
  if (const std::optional<Case> alone = node_that_fails_alone(reduction->test_case, runtime)) {
    if (auto root = reduce_to_root(*alone, Verdict::wrong, reduce, runtime))
      reduction = std::move(root);
  }
  if (verdict == Verdict::wrong) {
    const std::optional<Case> moved = value_that_is_lost(reduction->test_case, runtime);
    if (auto root = moved ? reduce(*moved) : std::nullopt) reduction = std::move(root);
  }
  if (poisoned) drop_needless_poison(*reduction, runtime);
  return reduction;
}

std::optional<Reduction> confirm(std::optional<Reduction> reduction, const Attempt& failed,
                                 const std::function<Runtime&()>& renewed) {
  const Case& test_case = failed.test.test_case;
  if (reduction) {
    Runtime& fresh = renewed();
    const int tries = reduction->repeats.flaky() ? reduction->repeats.runs : 1;
    for (int i = 0; i < tries; ++i) {
      if (judge_gravest(reduction->test_case, fresh).verdict() == reduction->failure.verdict())
        return reduction;
    }
  }
  // What one run leaves behind for the next shows only with all the samples.
  BackendTrial again = judge_gravest(test_case, renewed());
  if (again.verdict() != failed.trial.verdict()) return {};
  if (test_case.lineage) again.own_values = OwnValues(test_case).in(test_case);
  return Reduction{.test_case = test_case,
                   .failure = again,
                   .original_nodes = test_case.subject->graph().nodes.size()};
}

}  // namespace ulpine
