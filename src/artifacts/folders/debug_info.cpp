#include "artifacts/folders/debug_info.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/home.h"
#include "frontends/onnx/model_io.h"
#include "judge/run.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// As text, more would take minutes to write and gigabytes to hold.
constexpr int64_t kMostWeightsAsText = 1'000'000;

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

}  // namespace

bool fits_text(const Model& model) {
  int64_t elements = 0;
  for (const Initializer& weight : model.graph.initializers) elements += weight.value.size();
  return elements <= kMostWeightsAsText;
}

Observation run_for_the_record(const Case& test_case, const BackendTrial& failure,
                               const fs::path& scratch, Runtime& runtime) {
  Observation result;
  if (failure.verdict() >= Verdict::timeout) return result;
  run_case(
      test_case, &test_case.backends.front(), true, runtime,
      [&](size_t, std::span<const Data>, const Observation& observation) { result = observation; });
  for (IrFile& file : result.ir) file.content = readable(file, scratch);
  return result;
}

void write_debug_info(const fs::path& folder, const Observation& observation,
                      const BackendTrial& failure) {
  std::string text;
  for (const IrFile& file : observation.ir) {
    text += fmt::format("==== {} ====\n{}\n", file.name, file.content);
  }
  if (text.empty()) text = fmt::format("{} gave no IR for this model.\n", failure.backend);
  if (!failure.message.empty()) text += fmt::format("==== message ====\n{}\n", failure.message);
  if (!failure.last_output.empty()) {
    text += fmt::format("==== last output ====\n{}\n", failure.last_output);
  }
  write_file(folder / "debug_info.txt", without_home(text));
}

}  // namespace ulpine
