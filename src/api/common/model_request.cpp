#include "api/common/model_request.h"

#include <algorithm>

#include <fmt/ranges.h>
#include "api/common/program_request.h"
#include "base/error.h"
#include "base/warnings.h"
#include "ir/places.h"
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
  if (is_program_file(source)) {
    if (!specs.takes_programs) refuse("{} is a program, and this needs an ONNX model", source);
    return load_program_case(source, request);
  }
  Case test_case = is_saved_case(source) ? load_saved_case(source, request, specs)
                                         : load_unsaved_case(source, request.inputs);
  extend_samples(test_case, request.samples, source);
  if (request.seed) test_case.judging.seed = *request.seed;
  if (!request.backends.empty()) test_case.backends = request.backends;
  return test_case;
}

void refuse_to_generate(const Case& test_case, std::string_view flag, const std::string& source) {
  for (const Sample& sample : test_case.samples) {
    const std::vector<std::string> missing =
        missing_inputs(test_case.subject->model(), sample.given);
    if (missing.empty()) continue;
    throw InputError(fmt::format("{} needs the inputs that those outputs came from, but {} has no "
                                 "value for \"{}\"",
                                 flag, source, fmt::join(missing, "\", \"")),
                     "give each with --input");
  }
}

void use_got(Case& test_case, std::span<const std::string> files, const std::string& source) {
  refuse_to_generate(test_case, "--got", source);
  const std::vector<ValueInfo> declared = test_case.subject->graph().outputs;
  std::vector<std::vector<Data>> sets = bind_outputs(test_case.subject, files);
  const std::vector<ValueInfo>& given = test_case.subject->graph().outputs;
  const PlacesByName places = places_by_name(given);
  for (const ValueInfo& output : declared) {
    if (!places.contains(output.name)) test_case.not_given.push_back(output.name);
  }
  const bool has_inner_values = given.size() + test_case.not_given.size() > declared.size();
  if (has_inner_values) test_case.judging.inside = LookInside::always;
  if (sets.size() != test_case.samples.size()) {
    refuse("{} has {} sets of inputs, but --got has outputs for {}", source,
           test_case.samples.size(), sets.size());
  }
  for (size_t i = 0; i < sets.size(); ++i) test_case.samples[i].got = std::move(sets[i]);
  test_case.backends.clear();
}

Case load_for_search(const SearchRequest& request, Runtime& runtime) {
  if (request.models.size() > 1) refuse("name one model, not {}", request.models.size());
  const std::string& source = request.models.front();
  if (!request.backends.empty() || !(is_saved_case(source) || is_program_file(source))) {
    runtime.pool().start(request.backends.empty() ? parse_spec(kDefaultBackend)
                                                  : request.backends[0]);
  }
  name_unread_files(source, request.inputs.values);
  Case test_case =
      load_requested(source, request, {.against = request.judging.against, .takes_programs = true});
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
  return test_case;
}

}  // namespace ulpine
