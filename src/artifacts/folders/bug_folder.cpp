#include "artifacts/folders/bug_folder.h"

#include <fmt/format.h>

#include <cctype>

#include "artifacts/folders/folders.h"
#include "artifacts/repro/script.h"
#include "base/error.h"
#include "base/files.h"
#include "base/home.h"
#include "frontends/onnx/model_io.h"
#include "judge/assessment.h"
#include "judge/folders/anonymous.h"
#include "judge/judge.h"
#include "judge/run.h"
#include "tools/reduce/user_test.h"
#include "views/bug_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// As text, more would take minutes to write and gigabytes to hold.
constexpr int64_t kMostWeightsAsText = 1'000'000;

bool fits_text(const Model& model) {
  int64_t elements = 0;
  for (const Initializer& weight : model.graph.initializers) elements += weight.value.size();
  return elements <= kMostWeightsAsText;
}

// ONNX Runtime's IR is a binary model, which may use operators that only it knows.
std::string readable(const IrFile& file, const fs::path& scratch) {
  if (extension_of(file.name) != ".onnx") return file.content;
  const TempDir folder(scratch);
  write_file(folder.path() / file.name, file.content);
  try {
    const Model model = load_model(folder.path() / file.name);
    return fits_text(model) ? model_to_text(model) : "It is too large to show as text.";
  } catch (const std::runtime_error&) {
    return "It cannot be shown as text. `ulpine run --dump-ir` writes it as it is.";
  }
}

// A hang would only be waited for again, and a crash leaves no IR.
Observation run_for_the_record(const Case& test_case, const BackendTrial& failure,
                               Runtime& runtime) {
  Observation result;
  if (failure.verdict() >= Verdict::timeout) return result;
  run_case(
      test_case, &test_case.backends.front(), true, runtime,
      [&](size_t, std::span<const Data>, const Observation& observation) { result = observation; });
  return result;
}

std::string debug_info(const Observation& observation, const BackendTrial& failure,
                       const fs::path& scratch) {
  std::string text;
  for (const IrFile& file : observation.ir) {
    text += fmt::format("==== {} ====\n{}\n", file.name, readable(file, scratch));
  }
  if (text.empty()) text = fmt::format("{} gave no IR for this model.\n", failure.backend);
  if (!failure.message.empty()) text += fmt::format("==== message ====\n{}\n", failure.message);
  if (!failure.last_output.empty()) {
    text += fmt::format("==== last output ====\n{}\n", failure.last_output);
  }
  return without_home(text);
}

}  // namespace

void require_bug_folder(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) refuse("{} exists, and is not a folder", folder.string());
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    for (const std::string_view stem : {"input_", "output_", "test_data_set_"}) {
      if (!name.starts_with(stem) ||
          std::isdigit(static_cast<unsigned char>(name[stem.size()])) == 0)
        continue;
      if (was_filled_with(folder, entry.is_directory() ? "output_" : name)) continue;
      throw InputError(
          fmt::format("{} would be taken for a part of the case", entry.path().string()),
          "remove it, or choose another folder with -o");
    }
  }
}

void write_bug_folder(ReduceReport& report, const FolderOwner& owner, bool last, Runtime& runtime) {
  Reduction& reduction = *report.reduction;
  const Case test_case = anonymous(reduction.test_case);
  if (last && !reduction.test.empty()) {
    const Names own_values = reduction.failure.own_values;
    reduction.failure =
        judge(reduction.test_case, runtime, {.keeps_assessments = true}).trials.front();
    reduction.failure.own_values = own_values;
  }
  refill_folder(report.folder, owner, [&](const fs::path& draft) {
    CaseValues values{inputs_of(test_case, test_case.samples.front()),
                      save_with_answer(test_case, draft, runtime)};
    const std::string text = fits_text(test_case.subject->model()) ? test_case.subject->text() : "";
    if (!text.empty()) write_file(draft / "model.onnxtxt", text);
    // A script sees only outputs. Once the rest is cut away, the wrong value is one.
    if (is_finding(reduction.failure.verdict()) &&
        !reduction.failure.judgement.is_wrong_only_inside()) {
      write_repro_script(draft, test_case, reduction.failure, runtime);
    }
    if (last) {
      const Observation observation = run_for_the_record(test_case, reduction.failure, runtime);
      const auto& assessment = reduction.failure.assessment;
      if (assessment || !reduction.repeats.flaky())
        values.actual = (assessment ? assessment->observation : observation).outputs;
      write_file(draft / "debug_info.txt", debug_info(observation, reduction.failure, draft));
    }
    write_file(draft / "report.md", bug_report(report, values, text));
  });
}

}  // namespace ulpine
