#include <cstdlib>
#include <exception>
#include <vector>

#include "api/common/reply.h"
#include "base/drafts.h"
#include "base/warnings.h"
#include "cli/console.h"
#include "cli/gate_options.h"
#include "cli/interrupts.h"
#include "cli/verb.h"

namespace ulpine {

ExitStatus run_command_line(std::vector<std::string> arguments) {
  send_warnings_to(print_warning);
  try {
    const std::vector<Verb> verbs = {
        check_verb(),    compare_verb(), run_verb(),       bisect_verb(), reduce_verb(),
        mutate_verb(),   fuzz_verb(),    replay_verb(),    merge_verb(),  pack_verb(),
        bench_verb(),    drift_verb(),   precision_verb(), scan_verb(),   report_verb(),
        backends_verb(), serve_verb()};
    const Verb* verb = parse_command_line(verbs, std::move(arguments));
    const ExitStatus status = verb == nullptr ? kAllOk : verb->run();
    require_all_printed();
    return status;
  } catch (const std::exception& error) {
    print_refusal(refusal_of(error));
    return kBadInput;
  }
}

namespace {

ExitStatus run(std::vector<std::string> arguments) {
  try {
    hold_standard_streams();
    watch_signals();
  } catch (const std::exception& error) {
    print_refusal(refusal_of(error));
    return kBadInput;
  }
  const bool skips = is_for_git_bisect(arguments);
  const ExitStatus status = run_command_line(std::move(arguments));
  return skips && (status == kBadInput || status == kNotJudged) ? kSkipCommit : status;
}

}  // namespace
}  // namespace ulpine

int main(int count, char** arguments) {
  const int status = ulpine::run({arguments + 1, arguments + count});
  ulpine::discard_own_drafts();  // of a search that was abandoned
#ifdef __SANITIZE_ADDRESS__
  return status;  // leaks are looked for at exit
#else
  // All is written and the workers are gone. The libraries' own teardown would only take time.
  std::_Exit(status);
#endif
}
