#pragma once

#include <filesystem>

#include "artifacts/folders/folders.h"
#include "judge/runtime.h"
#include "views/search_report.h"

// What reduce and --emit-test write for a ProgramSubject.
namespace ulpine {

// program.py, repro.py, debug_info.txt and report.md.
void write_program_folder(ReduceReport& report, const FolderOwner& owner, Runtime& runtime);

// The same for a generated program. If its result is wrong and the script passes, this writes
// nothing and gives false.
bool write_program_finding(const ReduceReport& report, const FolderOwner& owner, Runtime& runtime);

// Throws InputError if a file is in the way that write_program_test() did not leave so.
void require_program_test(const std::filesystem::path& file);
// repro.py under that name, which pytest can run too. Returns every file written.
std::vector<std::string> write_program_test(const std::filesystem::path& file,
                                            const Subject& program, const BackendSpec& backend,
                                            const BackendTrial& failure);

}  // namespace ulpine
