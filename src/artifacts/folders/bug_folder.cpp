#include "artifacts/folders/bug_folder.h"

#include <fmt/format.h>

#include <cctype>

#include "artifacts/folders/debug_info.h"
#include "artifacts/folders/folders.h"
#include "artifacts/repro/script.h"
#include "base/error.h"
#include "base/files.h"
#include "judge/assessment.h"
#include "judge/folders/anonymous.h"
#include "judge/judge.h"
#include "tools/reduce/user_test.h"
#include "views/bug_report.h"

namespace ulpine {

namespace fs = std::filesystem;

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
      const Observation observation =
          run_for_the_record(test_case, reduction.failure, draft, runtime);
      const auto& assessment = reduction.failure.assessment;
      if (assessment || !reduction.repeats.flaky())
        values.actual = (assessment ? assessment->observation : observation).outputs;
      write_debug_info(draft, observation, reduction.failure);
      values.ir = observation.ir;
    }
    write_file(draft / "report.md", bug_report(report, values, text));
  });
}

}  // namespace ulpine
