#include "artifacts/folders/pair_folder.h"

#include "base/files.h"
#include "base/home.h"
#include "frontends/onnx/model_folder.h"
#include "judge/folders/anonymous.h"
#include "views/converter_report.h"

namespace ulpine {
namespace {

constexpr const char* kBeforeName = "model.onnx";
constexpr const char* kAfterName = "after.onnx";
// A larger model is no help to the reader of a report.
constexpr size_t kMostBytesInAReport = 4096;

// Gives its text, if that is short.
std::string save_side(const SubjectPtr& subject, const std::filesystem::path& file) {
  if (!subject) return {};
  const SubjectPtr plain = anonymous({subject}).subject;
  plain->save(file);
  return plain->bytes(kMostBytesInAReport) ? plain->text() : "";
}

}  // namespace

void write_pair(const std::filesystem::path& folder, const diff::FailingPair& failing,
                const std::string& command) {
  const diff::ModelPair& pair = failing.pair;
  const std::string before = save_side(pair.a, folder / kBeforeName);
  const std::string after = save_side(pair.b, folder / kAfterName);
  write_values(folder, "input", failing.inputs, pair.a->graph().inputs);
  write_file(folder / "report.md",
             without_home(pair_markdown(report_of_pair(pair, {}), command, before, after)));
}

CompareReport report_of_pair(const diff::ModelPair& pair, const std::filesystem::path& folder) {
  return {.a = folder / kBeforeName,
          .b = pair.b ? (folder / kAfterName).string() : "the converted model",
          .all = true,
          .result = pair.result,
          .last_output = pair.last_output};
}

}  // namespace ulpine
