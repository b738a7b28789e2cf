#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "process/descriptors.h"

// Writing results without harm to what the user has. These throw InputError.
namespace ulpine {

using FillFolder = std::function<void(const std::filesystem::path&)>;

// One short, harmless part of a path, made from a model's or backend's name.
std::string file_name_for(std::string_view name);

// PATH, or PATH-2 and so on if that is taken. The number goes before an extension.
std::filesystem::path free_path(const std::filesystem::path& path);

// A folder appears whole as PARENT/NAME, or as NAME-2 and so on if that is taken.
// `fill` is given a draft of it. Returns where it is.
std::filesystem::path add_folder(const std::filesystem::path& parent, const std::string& name,
                                 const FillFolder& fill);

// Makes the folder, and keeps other ulpines out of it for as long as the result lives.
[[nodiscard]] Descriptor lock_folder(const std::filesystem::path& folder,
                                     const InputError& if_taken);

// What is to be written, which decides what it may replace.
struct FolderOwner {
  std::string verb;
  // Of a finding: its backend's name, and a checksum of what it was found in.
  std::string backend;
  std::string origin;
  bool resumes = false;  // it was made from the case that the folder holds
};

// Lets a verb refuse before its work what refill_folder() would refuse after it.
void require_refillable(const std::filesystem::path& folder, const FolderOwner& owner);

// Moves what `fill` writes into `folder`, in place of what the last call put there, as a whole.
// Nothing is changed if that would cost another verb's results, another finding, or a file that
// the user has made or edited. Notes in report.md are kept.
void refill_folder(const std::filesystem::path& folder, const FolderOwner& owner,
                   const FillFolder& fill);

// Whether the last refill_folder() left a file there whose name starts so.
bool was_filled_with(const std::filesystem::path& folder, std::string_view prefix);

}  // namespace ulpine
