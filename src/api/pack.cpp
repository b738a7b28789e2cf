#include "api/pack.h"

#include <algorithm>

#include "artifacts/folders/folders.h"
#include "artifacts/pack/pack_writer.h"
#include "base/error.h"
#include "base/warnings.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "tools/campaign/program_findings.h"
#include "tools/campaign/replay.h"

namespace ulpine {
namespace {

class Packer {
 public:
  Packer(const PackRequest& request, const std::filesystem::path& draft, Runtime& runtime,
         const Hooks& hooks)
      : request_(request), runtime_(runtime), hooks_(hooks), writer_(draft, runtime) {}

  void add_model(const std::string& source, const std::string& name, const std::string& was = {}) {
    Case test_case = load_requested(source, request_, {.stored_against = false});
    if (test_case.backends.empty()) test_case.backends = {parse_spec(kDefaultBackend)};
    exercise(test_case, runtime_);
    add(name, was, std::move(test_case));
  }

  void add_findings(Store& store) {
    for (const Finding& finding : store.findings()) {
      const std::filesystem::path folder = store.folder() / finding.path();
      if (is_saved_case(folder)) add_model(folder, finding.id, finding.verdict);
      if (program_in(folder)) warn("left out: finding {}, as a pack holds no program", finding.id);
    }
  }

  void add_tests(Store& store) {
    const Trust trust{request_.trust, request_.backends};
    TestMaker maker(store, runtime_, trust);
    int64_t programs = 0;
    for_valid_tests(store, [&](std::span<const TestRecord> tests) {
      for (const TestRecord& test : tests) {
        if (test.is_program()) {
          ++programs;
          continue;
        }
        Case test_case = rebuild_test(test, maker.recipe(test), maker);
        if (request_.backends.empty()) trust.require(test_case.backends.front());
        if (!request_.backends.empty()) test_case.backends = request_.backends;
        test_case.judging.against.reset();
        // As in the campaign.
        if (test_case.judging.inside == LookInside::automatic)
          test_case.judging.inside = LookInside::never;
        add(fmt::format("test-{}", test.number), test.outcome, std::move(test_case));
      }
    });
    if (programs > 0) warn("left out: {} of the tests, as a pack holds no program", programs);
  }

  PackReport finish() { return writer_.finish(); }

 private:
  void add(const std::string& name, const std::string& was, Case test_case) {
    hooks_.progress("packing " + name);
    if (request_.inside) test_case.judging.inside = *request_.inside;
    writer_.add(name, was, test_case);
  }

  const PackRequest& request_;
  Runtime& runtime_;
  const Hooks& hooks_;
  PackWriter writer_;
};

}  // namespace

Reply<PackReport> perform(const PackRequest& request, const Hooks& hooks) {
  if (request.out.empty()) refuse("-o needs the name of a folder");
  std::vector<std::string> campaigns;
  std::vector<std::string> models;
  for (const std::string& source : request.models)
    (Store::exists_in(source) ? campaigns : models).push_back(source);
  if (request.all_tests && campaigns.empty()) refuse("--all-tests needs a campaign's folder");
  models = choose_models(models, OtherModels::taken, request.inputs.values);

  Runtime runtime(request.limits, 1);
  PackReport report;
  refill_folder(request.out, {"pack"}, [&](const std::filesystem::path& draft) {
    Packer packer(request, draft, runtime, hooks);
    for (const std::string& model : models) {
      try {
        packer.add_model(model, model_name(model));
      } catch (const Unsupported& lack) {
        refuse("{} could not be judged afterwards: {}", model, lack.what());
      }
    }
    for (const std::string& folder : campaigns) {
      Store store(folder);
      if (!store.plan().through.empty()) refuse("{} tested a converter, and no backend", folder);
      request.all_tests ? packer.add_tests(store) : packer.add_findings(store);
    }
    report = packer.finish();
    if (report.cases == 0)
      throw InputError("there is no finding to pack", "--all-tests packs the campaign's tests");
  });
  report.folder = request.out;
  return {std::move(report)};
}

}  // namespace ulpine
