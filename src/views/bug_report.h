#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/observation.h"
#include "views/search_report.h"

namespace ulpine {

struct CaseValues {
  std::vector<Data> inputs;
  std::vector<Data> expected;
  std::vector<Data> actual;  // empty if the backend gave none, or was not asked
  std::vector<IrFile> ir;    // as text
};

// Markdown for an issue tracker. The report has a reduction. `model_text` is empty if it is too
// long.
std::string bug_report(const ReduceReport& report, const CaseValues& values,
                       std::string_view model_text);

// The same for a program. `printed` is the last line of the script, if that fails.
std::string program_report(const ReduceReport& report, std::string_view script,
                           const std::optional<std::string>& printed, std::span<const IrFile> ir);

}  // namespace ulpine
