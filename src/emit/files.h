#pragma once

#include <string_view>
#include <vector>

#include "emit/statement.h"

// The files of src/emit/dialects and workers/*/dialect, as they were when ulpine was built.
namespace ulpine::emitter {

// The lines of a table.
std::vector<std::string_view> dialect_file(std::string_view name);

std::vector<Statement> dialect_helpers(std::string_view module);

}  // namespace ulpine::emitter
