#pragma once

#include <filesystem>

#include "artifacts/folders/folders.h"
#include "judge/runtime.h"
#include "views/search_report.h"

namespace ulpine {

// Throws InputError if no case could be saved there.
void require_bug_folder(const std::filesystem::path& folder);

// Replaces what the folder held of an earlier reduction. Only the last one is worth the backend's
// IR, and a judgement of a case that a user's test chose, which goes into `report`.
void write_bug_folder(ReduceReport& report, const FolderOwner& owner, bool last, Runtime& runtime);

}  // namespace ulpine
