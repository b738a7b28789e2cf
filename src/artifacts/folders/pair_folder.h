#pragma once

#include <filesystem>
#include <string>

#include "tools/converters/shrink.h"
#include "views/compare_report.h"

namespace ulpine {

// Writes a model folder with the inputs, and beside them after.onnx and report.md, into an empty
// folder. `command` is the converter's, and may be empty.
void write_pair(const std::filesystem::path& folder, const diff::FailingPair& failing,
                const std::string& command);

// With the names that the two models have in that folder.
CompareReport report_of_pair(const diff::ModelPair& pair, const std::filesystem::path& folder);

}  // namespace ulpine
