#include "tools/mutate/folder.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "frontends/onnx/annotations.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/fallback.h"
#include "judge/judge.h"
#include "reference/reference.h"
#include "tools/mutate/replay.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModels = "models";
constexpr std::string_view kSeed = "seed.onnx";
constexpr std::string_view kRecords = "mutations.json";

// The reference stands in for a backend.
void confirm_whole(Case mutant, std::span<const Data> inputs, Runtime& runtime) {
  mutant.judging = {.leeway = mutant.judging.leeway};
  Sample& sample = mutant.samples.front();
  sample.expected.reset();
  const Observation exact{
      .outputs =
          run_reference(mutant.subject->model(), inputs, runtime_fallback(runtime.pool())).outputs};
  if (judge_observed(mutant, sample, exact, runtime).verdict() == Verdict::wrong) {
    throw InputError("the last mutant does not compute what its seed does",
                     "this is a fault of ulpine; another --seed or --method may avoid it");
  }
}

}  // namespace

std::optional<int64_t> mutant_id(const fs::path& file) {
  if (file.filename() == kSeed) return 0;
  const std::string stem = file.stem();
  int64_t id = 0;
  const char* end = stem.data() + stem.size();
  const auto [rest, error] = std::from_chars(stem.data(), end, id);
  if (error != std::errc() || rest != end || id < 1 || file.extension() != ".onnx")
    return std::nullopt;
  return id;
}

fs::path mutant_path(const fs::path& folder, int64_t id) {
  return folder / kModels / fmt::format("{}.onnx", id);
}

Case write_mutants(const Case& seed, const MutantPlan& plan, const fs::path& folder,
                   Runtime& runtime, const std::function<void(int64_t)>& on_mutant) {
  MutantChain chain(seed, plan.method, plan.random_seed, runtime, plan.operators);
  make_directories(folder / kModels);
  const std::vector<ValueInfo> annotations = annotations_of(seed.subject->model());
  SharedWeights weights(folder / kModels / "weights.data");
  weights.save(seed.subject->model(), annotations, folder / kModels / kSeed);
  for (int64_t id = 1; id <= plan.count; ++id) {
    chain.grow();
    if (plan.saves(id)) weights.save(chain.model(), annotations, mutant_path(folder, id));
    on_mutant(id);
  }
  weights.commit();

  Case last = chain.mutant();
  const std::vector<Data> inputs = inputs_of(last, last.samples.front());
  confirm_whole(last, inputs, runtime);
  write_values(folder, "input", inputs, seed.subject->graph().inputs);
  write_records(*last.lineage, folder / kRecords);
  return last;
}

std::optional<Case> load_mutant(const fs::path& file, const InputOptions& inputs) {
  const std::optional<int64_t> id = mutant_id(file);
  if (!id) return std::nullopt;
  const fs::path models = fs::absolute(file).lexically_normal().parent_path();
  const fs::path folder = models.parent_path();
  if (models.filename() != kModels) return std::nullopt;
  const std::shared_ptr<Lineage> whole = read_records(folder / kRecords, models / kSeed);
  if (!whole) return std::nullopt;

  Case test_case{load_subject(file)};
  if (*id > 0) {
    std::erase_if(whole->mutations, [&](const Mutation& mutation) { return mutation.id > *id; });
    test_case.lineage = naming((folder / kRecords).string(), [&] {
      return with_mutations({.lineage = whole}, whole->mutations).lineage;
    });
    if (!is_mutant(test_case)) return std::nullopt;
  }
  // Whoever asks for shapes wants other inputs.
  const bool stored = inputs.shapes.empty() && inputs.dims.empty();
  for (GivenInputs& given : bind_inputs(test_case.subject, stored ? folder : file, inputs)) {
    test_case.samples.push_back({std::ssize(test_case.samples), std::move(given)});
  }
  return test_case;
}

}  // namespace ulpine
