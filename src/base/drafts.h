#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

// A draft is a hidden file or folder that is being written, or is needed only for a while: that of
// an AtomicFile, a TempDir or a backend. Its name tells whose it is, and its owner holds a lock on
// it, so a later run can remove what a killed one left. python/ulpine/_scratch.py does the same.
namespace ulpine {

// $TMPDIR, or /tmp.
std::filesystem::path system_temporary_folder();

// A new path in `folder`, from which stale drafts are first removed.
std::filesystem::path new_draft_path(const std::filesystem::path& folder);
bool is_draft(const std::filesystem::path& path);

void remove_stale_drafts(const std::filesystem::path& folder);

// For a process that is about to end. From then on, a thread that touches a draft waits for ever.
void discard_own_drafts() noexcept;
// Holds that back until `work` is done.
void without_discarding(const std::function<void()>& work);

// Throws InputError: "cannot ACTION PATH: REASON".
[[noreturn]] void refuse_file(std::string_view action, const std::filesystem::path& path, int code);

}  // namespace ulpine
