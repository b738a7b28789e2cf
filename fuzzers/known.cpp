#include "judge/known.h"

#include "judge/folders/case_io.h"
#include "memory_file.h"
#include "no_plugins.h"

// In place of the one that looks on the disk.
bool ulpine::is_saved_case(const std::filesystem::path& /*folder*/) { return true; }

void ulpine::fuzz(std::string_view bytes) {
  std::vector<KnownEntry> entries = read_known(file_of(bytes));
  BackendTrial passing{.backend = "ort"};
  BackendTrial failing{.backend = "ort", .judgement = {.verdict = Verdict::wrong}};
  mark_known(entries, "models/a.onnx", passing);
  mark_known(entries, "models/a.onnx", failing);
  require(!passing.known, "what passes is no known failure");
  require(!failing.known || !entries.empty(), "an empty list accepts nothing");
}
