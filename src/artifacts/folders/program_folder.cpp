#include "artifacts/folders/program_folder.h"

#include <algorithm>
#include <cmath>

#include "artifacts/folders/debug_info.h"
#include "base/files.h"
#include "base/json.h"
#include "base/seal.h"
#include "base/warnings.h"
#include "frontends/program/program_subject.h"
#include "tools/programs/program_search.h"
#include "views/bug_report.h"

namespace ulpine {
namespace {

// The default of torch._dynamo.utils.same, which a smaller fault would pass.
constexpr double kUsualReproTolerance = 1e-4;

// Of the first output that has a wrong element. JSON has no room for every number, but text has.
nlohmann::json worst_element(const Judgement& judgement) {
  for (size_t place = 0; place < judgement.outputs.size(); ++place) {
    const OutputJudgement& output = judgement.outputs[place];
    if (output.verdict != Verdict::wrong || !output.worst) continue;
    const WorstElement& worst = *output.worst;
    const bool is_whole = !worst.expected_text.empty();
    return {{"output", place},
            {"index", std::vector(worst.index.begin(), worst.index.end())},
            {"got", is_whole ? worst.got_text : fmt::to_string(worst.got)},
            {"expected", is_whole ? worst.expected_text : fmt::to_string(worst.expected)},
            {"band", std::isfinite(worst.band) ? worst.band : 0}};
  }
  return nullptr;
}

// What the script printed last, if it fails. `if_it_passes` may throw.
std::optional<std::string> write_program_repro(const std::filesystem::path& folder,
                                               const Subject& program, const BackendSpec& backend,
                                               const BackendTrial& failure,
                                               const std::function<void()>& if_it_passes,
                                               bool is_unit_test = false) {
  double tolerance = kUsualReproTolerance;
  for (const OutputJudgement& output : failure.judgement.outputs) {
    if (output.verdict != Verdict::wrong) continue;
    if (output.accuracy && output.accuracy->rms_error > 0)
      tolerance = std::min(tolerance, output.accuracy->rms_error / 8);
    // It is also a relative one.
    const WorstElement worst = output.worst.value_or(WorstElement{});
    const double seen = std::abs(worst.got - worst.expected) / (1 + std::abs(worst.expected));
    if (seen > 0) tolerance = std::min(tolerance, seen / 2);
  }
  const bool of_effects =
      std::ranges::count(failure.judgement.outputs, kEffects, &OutputJudgement::name) > 0;
  auto [printed, fails] =
      as_program(program)->write_repro(folder, {{"backend", backend.name},
                                                {"options", backend.options},
                                                {"verdict", name_of(failure.verdict())},
                                                {"tolerance", tolerance},
                                                {"effects", of_effects},
                                                {"worst", worst_element(failure.judgement)},
                                                {"unit_test", is_unit_test}});
  if (fails == true) return std::move(printed);
  if (fails) if_it_passes();
  return {};
}

void warn_that_it_passes() {
  warn("the script passes, as its own comparison does not see the fault; `ulpine check` does");
}

void fill_program_folder(const std::filesystem::path& draft, const ReduceReport& report,
                         Runtime& runtime, const std::function<void()>& if_it_passes) {
  const Reduction& reduction = *report.reduction;
  const Subject& program = *reduction.test_case.subject;
  program.save(draft / program.file_name());
  const std::optional<std::string> printed = write_program_repro(
      draft, program, reduction.test_case.backends.front(), reduction.failure, if_it_passes);
  const Observation seen =
      run_for_the_record(reduction.test_case, reduction.failure, draft, runtime);
  write_debug_info(draft, seen, reduction.failure);
  ReduceReport shown = report;
  shown.reduction = by_statements(reduction);
  write_file(draft / "report.md",
             program_report(shown, read_text(draft / "repro.py"), printed, seen.ir));
}

struct ScriptPasses {};

}  // namespace

void write_program_folder(ReduceReport& report, const FolderOwner& owner, Runtime& runtime) {
  const Subject& program = *report.reduction->test_case.subject;
  if (!as_program(program)->trace().is_made_up)
    report.reduction->failure.own_values = {program.file_name()};
  refill_folder(report.folder, owner, [&](const std::filesystem::path& draft) {
    fill_program_folder(draft, report, runtime, warn_that_it_passes);
  });
}

bool write_program_finding(const ReduceReport& report, const FolderOwner& owner,
                           Runtime& runtime) try {
  refill_folder(report.folder, owner, [&](const std::filesystem::path& draft) {
    fill_program_folder(draft, report, runtime, [&] {
      if (report.reduction->failure.verdict() == Verdict::wrong) throw ScriptPasses();
    });
  });
  return true;
} catch (const ScriptPasses&) {
  std::error_code not_empty;
  std::filesystem::remove(report.folder, not_empty);
  return false;
}

void require_program_test(const std::filesystem::path& file) {
  if (std::filesystem::exists(file) && seal_of(map_file(file).view()) != Seal::intact)
    refuse("{} is in the way, and is not as ulpine wrote it", file.string());
}

std::vector<std::string> write_program_test(const std::filesystem::path& file,
                                            const Subject& program, const BackendSpec& backend,
                                            const BackendTrial& failure) {
  require_program_test(file);
  const TempDir draft;
  write_program_repro(draft.path(), program, backend, failure, warn_that_it_passes, true);
  std::string text = read_text(draft.path() / "repro.py");
  if (file.has_parent_path()) make_directories(file.parent_path());
  std::vector<std::string> written = {file};
  // What it reads goes into a folder that is named by the content, and so replaces nothing else.
  std::vector<std::filesystem::path> needed;
  std::string checksums;
  for (const auto& entry : std::filesystem::directory_iterator(draft.path())) {
    if (entry.path().filename() == "repro.py") continue;
    needed.push_back(entry.path());
    checksums += checksum_text(map_file(entry.path()).view());
  }
  const std::string folder = "ulpine-" + checksum_text(checksums);
  constexpr std::string_view kBeside = "Path(__file__).parent";
  if (const size_t at = text.find(kBeside); at != std::string::npos) {
    text.insert(at + kBeside.size(), fmt::format(" / \"{}\"", folder));
    make_directories(file.parent_path() / folder);
    for (const std::filesystem::path& path : needed) {
      write_file(written.emplace_back(file.parent_path() / folder / path.filename()),
                 map_file(path).view());
    }
  }
  write_file(file, sealed(text, "# "));
  return written;
}

}  // namespace ulpine
