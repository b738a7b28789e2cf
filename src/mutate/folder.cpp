#include "mutate/folder.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "check/fallback.h"
#include "check/judge.h"
#include "graph/annotations.h"
#include "graph/model_family.h"
#include "graph/model_folder.h"
#include "graph/model_io.h"
#include "mutate/replay.h"
#include "reference/reference.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModels = "models";
constexpr std::string_view kSeed = "seed.onnx";
constexpr std::string_view kRecords = "mutations.json";

// The reference stands in for a backend.
void confirm_whole(Case mutant, std::span<const Data> inputs, Harness& harness) {
  mutant.backends.clear();
  mutant.judging = {.leeway = mutant.judging.leeway};
  Sample& sample = mutant.samples.front();
  sample.expected.reset();
  sample.got = run_reference(*mutant.model, inputs, runtime_fallback(harness.pool())).outputs;
  if (judge(mutant, harness).trials.front().verdict() == Verdict::wrong) {
    throw InputError("the last mutant does not compute what its seed does",
                     "this is a fault of ulpine; another --seed or --method may avoid it");
  }
}

// The seed's is 0.
std::optional<int64_t> id_of(const fs::path& file) {
  if (file.filename() == kSeed) return 0;
  const std::string stem = file.stem();
  int64_t id = 0;
  const char* end = stem.data() + stem.size();
  const auto [rest, error] = std::from_chars(stem.data(), end, id);
  if (error != std::errc() || rest != end || id < 1 || file.extension() != ".onnx")
    return std::nullopt;
  return id;
}

}  // namespace

fs::path mutant_path(const fs::path& folder, int64_t id) {
  return folder / kModels / fmt::format("{}.onnx", id);
}

Case write_mutants(const Case& seed, const MutantPlan& plan, const fs::path& folder,
                   Harness& harness, const std::function<void(int64_t)>& on_mutant) {
  MutantChain chain(seed, plan.method, plan.random_seed, harness);
  make_directories(folder / kModels);
  const std::vector<ValueInfo> annotations = annotations_of(*seed.model);
  SharedWeights weights(folder / kModels / "weights.data");
  weights.save(*seed.model, annotations, folder / kModels / kSeed);
  for (int64_t id = 1; id <= plan.count; ++id) {
    chain.grow();
    if (plan.saves(id)) weights.save(chain.model(), annotations, mutant_path(folder, id));
    on_mutant(id);
  }
  weights.commit();

  Case last = chain.mutant();
  const std::vector<Data> inputs = inputs_of(last, last.samples.front());
  confirm_whole(last, inputs, harness);
  write_values(folder, "input", inputs, seed.model->graph.inputs);
  write_records(*last.lineage, folder / kRecords);
  return last;
}

std::optional<Case> load_mutant(const fs::path& file, const InputOptions& inputs) {
  const std::optional<int64_t> id = id_of(file);
  if (!id) return std::nullopt;
  const fs::path models = fs::absolute(file).lexically_normal().parent_path();
  const fs::path folder = models.parent_path();
  if (models.filename() != kModels) return std::nullopt;
  const std::shared_ptr<Lineage> whole = read_records(folder / kRecords, models / kSeed);
  if (!whole) return std::nullopt;

  const auto model = std::make_shared<Model>(load_model(file));
  Case subject{.model = model};
  if (*id > 0) {
    std::erase_if(whole->mutations, [&](const Mutation& mutation) { return mutation.id > *id; });
    subject.lineage = naming((folder / kRecords).string(), [&] {
      return with_mutations({.lineage = whole}, whole->mutations).lineage;
    });
    if (!is_mutant(subject)) return std::nullopt;
  }
  // Whoever asks for shapes wants other inputs.
  const bool stored = inputs.shapes.empty() && inputs.dims.empty();
  for (GivenInputs& given : bind_inputs(*model, stored ? folder : file, inputs)) {
    subject.samples.push_back({std::ssize(subject.samples), std::move(given)});
  }
  return subject;
}

}  // namespace ulpine
