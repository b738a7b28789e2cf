#include "api/common/model_request.h"

#include <algorithm>

#include "base/error.h"
#include "base/warnings.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "tools/mutate/folder.h"

namespace ulpine {
namespace {

// Further samples take the given sets in turn, and differ in what is generated.
void extend_samples(Case& test_case, size_t count, const std::string& source) {
  std::vector<Sample>& samples = test_case.samples;
  const size_t given = samples.size();
  if (count <= given) return;
  if (missing_inputs(test_case.subject->model(), samples.front().given).empty()) {
    warn("every input of {} is given, so --samples repeats them", source);
  }
  int64_t number = std::ranges::max(samples, {}, &Sample::number).number;
  samples.reserve(count);
  while (samples.size() < count) {
    samples.push_back(samples[samples.size() - given]);
    samples.back().number = ++number;
  }
}

Case load_saved_case(const std::string& source, const ModelRequest& request,
                     const SpecsToRun& specs) {
  Trust trust{request.trust, request.backends};
  if (specs.against) trust.given.push_back(*specs.against);
  return load_case(source, request.inputs, trust, [&](Case& stored) {
    if (!specs.stored_backends || !request.backends.empty()) stored.backends.clear();
    if (!specs.stored_against || specs.against) stored.judging.against.reset();
  });
}

Case load_unsaved_case(const std::string& source, const InputOptions& inputs) {
  std::optional<Case> mutant = load_mutant(source, inputs);
  return mutant ? std::move(*mutant) : load_plain_case(source, inputs);
}

}  // namespace

Case load_requested(const std::string& source, const ModelRequest& request,
                    const SpecsToRun& specs) {
  Case test_case = is_saved_case(source) ? load_saved_case(source, request, specs)
                                         : load_unsaved_case(source, request.inputs);
  extend_samples(test_case, request.samples, source);
  if (request.seed) test_case.judging.seed = *request.seed;
  if (!request.backends.empty()) test_case.backends = request.backends;
  return test_case;
}

void apply_judging(const JudgingRequest& request, Case& test_case) {
  Judging& judging = test_case.judging;
  if (request.against) {
    judging.against = request.against;
    for (Sample& sample : test_case.samples) sample.expected.reset();
  }
  if (request.atol || request.rtol) {
    if (request.tolerance_level)
      refuse("--tolerance sets atol and rtol, so it cannot go with them");
    judging.tolerance = {request.atol.value_or(0), request.rtol.value_or(0)};
  }
  if (request.tolerance_level) judging.tolerance = Tolerance{.level = request.tolerance_level};
  if (request.max_undecided) judging.max_undecided = *request.max_undecided;
  if (request.precision) judging.leeway.precision = *request.precision;
  if (request.narrow_accumulators) judging.leeway.narrow_accumulators = true;
  if (request.strict) judging.leeway.methods = 0;
  if (request.inside) judging.inside = *request.inside;
  const bool other_truth = judging.against || test_case.samples.front().expected;
  if (request.inside == LookInside::always && (judging.tolerance || other_truth)) {
    refuse(
        "--inside always holds inner values to the reference's rounding, so it cannot go with "
        "a tolerance, --against or --expected");
  }
}

Case load_for_search(const SearchRequest& request, Runtime& runtime) {
  if (request.models.size() > 1) refuse("name one model, not {}", request.models.size());
  const std::string& source = request.models.front();
  if (!request.backends.empty() || !is_saved_case(source)) {
    runtime.pool().start(request.backends.empty() ? parse_spec(kDefaultBackend)
                                                  : request.backends[0]);
  }
  name_unread_files(source, request.inputs.values);
  Case test_case = load_requested(source, request, {.against = request.judging.against});
  if (test_case.backends.empty() && test_case.samples.front().got) {
    throw InputError(fmt::format("{} holds outputs made elsewhere, and names no backend", source),
                     "parts of the model must be run: name a backend with -b");
  }
  if (test_case.backends.empty()) test_case.backends = {parse_spec(kDefaultBackend)};
  if (test_case.samples.front().expected) {
    warn("stored outputs say nothing of a model's parts, so the reference judges");
  }
  for (Sample& sample : test_case.samples) sample.expected.reset();
  apply_judging(request.judging, test_case);
  for (const BackendSpec& backend : test_case.backends) runtime.pool().describe(backend);
  exercise(test_case, runtime);
  return test_case;
}

}  // namespace ulpine
