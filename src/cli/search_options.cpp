#include "cli/search_options.h"

#include "base/error.h"
#include "cli/console.h"
#include "cli/values.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"

namespace ulpine {
namespace {

constexpr uint64_t kMostRetries = 1000;

}  // namespace

std::vector<Option> search_options(SearchFlags& flags, const std::vector<Option>& own) {
  std::vector<Option> of_model = model_options(flags, kDefaultBackend);
  of_model.front().help = "A .onnx or .onnxtxt file, or a model folder";
  const Option retries{
      "--retries", "N",
      fmt::format("Run again this often, to notice a flaky failure. Default: {}", flags.retries),
      [&](const std::string& text) {
        flags.retries = static_cast<int>(parse_whole_number(text, 0, kMostRetries));
      }};
  return concatenated({worth_repeating(of_model, flags),
                       own,
                       worth_repeating({retries}, flags),
                       worth_repeating(judging_options(flags.judging), flags),
                       {json_option(flags.json)},
                       worth_repeating(limit_options(flags.limits), flags)});
}

Case load_for_search(const SearchFlags& flags, Runtime& runtime) {
  if (flags.models.size() > 1) refuse("name one model, not {}", flags.models.size());
  const std::string& source = flags.models.front();
  if (!flags.backends.empty() || !is_saved_case(source)) {
    runtime.pool().start(flags.backends.empty() ? parse_spec(kDefaultBackend) : flags.backends[0]);
  }
  name_unread_files(source, flags.inputs.values);
  Case test_case = load_with_flags(source, flags, {.against = flags.judging.against});
  if (test_case.backends.empty() && test_case.samples.front().got) {
    throw InputError(fmt::format("{} holds outputs made elsewhere, and names no backend", source),
                     "parts of the model must be run: name a backend with -b");
  }
  if (test_case.backends.empty()) test_case.backends = {parse_spec(kDefaultBackend)};
  if (test_case.samples.front().expected) {
    print_warning("stored outputs say nothing of a model's parts, so the reference judges");
  }
  for (Sample& sample : test_case.samples) sample.expected.reset();
  apply_judging(flags.judging, test_case);
  for (const BackendSpec& backend : test_case.backends) runtime.pool().describe(backend);
  exercise(test_case, runtime);
  return test_case;
}

ExitStatus status_after(const BackendTrial& trial) {
  if (is_finding(trial.verdict())) return kFinding;
  return trial.verdict() == Verdict::ok ? kAllOk : kNotJudged;
}

}  // namespace ulpine
