#include "artifacts/folders/folders.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "artifacts/folders/ledger.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folder_change.h"
#include "base/seal.h"
#include "base/warnings.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestName = 80;
constexpr std::string_view kReport = "report.md";
constexpr std::string_view kEarlierReport = "report-earlier.md";

bool is_there(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

[[noreturn]] void refuse_to_replace(const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("{} {}", path.string(), reason),
                   "move or remove it, or choose another folder with -o");
}

// Files that the user has removed are no longer anyone's.
Ledger ledger_for(const fs::path& folder, const FolderOwner& owner) {
  Ledger ledger = read_ledger(folder);
  std::erase_if(ledger.files, [&](const auto& file) { return !is_there(folder / file.first); });
  if (ledger.files.empty()) return {};
  const bool takes_over = owner.resumes && ledger.verb == "replay";
  if (ledger.verb != owner.verb && !takes_over) {
    refuse_to_replace(folder, "holds what another of ulpine's verbs wrote");
  }
  const bool is_finding = ledger.verb == "reduce" || !ledger.backend.empty();
  const bool same = owner.resumes
                        ? ledger.backend.empty() || ledger.backend == owner.backend
                        : ledger.backend == owner.backend && ledger.origin == owner.origin;
  if (is_finding && !same) {
    throw InputError(
        fmt::format("{} holds another finding", folder.string()),
        fmt::format("choose another folder, as with -o {}", free_path(folder).string()));
  }
  return ledger;
}

void require_unedited(const Ledger& ledger, const fs::path& folder, const fs::path& file) {
  if (file != kReport && ledger.was_edited(folder, file)) {
    refuse_to_replace(folder / file, "has been edited since ulpine wrote it");
  }
}

// What was added at the end goes on to the new report. One that may have been changed elsewhere is
// kept whole beside it, and its new path is returned.
fs::path keep_notes(const Ledger& ledger, const fs::path& folder, const fs::path& draft) {
  if (!ledger.files.contains(kReport)) return {};
  const Ledger::Entry& written = ledger.files.at(kReport);
  const MappedFile report = map_file(folder / kReport);
  if (checksum_text(report.view().substr(0, written.size)) == written.checksum &&
      fs::exists(draft / kReport)) {
    write_file(
        draft / kReport,
        std::string(map_file(draft / kReport).view()).append(report.view().substr(written.size)));
    return {};
  }
  fs::path earlier = free_path(folder / kEarlierReport);
  write_file(draft / earlier.filename(), report.view());
  return earlier;
}

}  // namespace

std::string file_name_for(std::string_view name) {
  std::string plain(name.substr(0, kLongestName));
  for (char& letter : plain) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '_') letter = '-';
  }
  return plain;
}

fs::path free_path(const fs::path& path) {
  fs::path first = path.has_filename() ? path : path.parent_path();
  if (first.filename() == "." || first.filename() == "..") first /= "bug";
  fs::path place = first;
  for (int number = 2; is_there(place); ++number) {
    place.replace_filename(
        fmt::format("{}-{}{}", first.stem().string(), number, first.extension().string()));
  }
  return place;
}

fs::path add_folder(const fs::path& parent, const std::string& name, const FillFolder& fill) {
  const TempDir scratch(parent);
  const fs::path draft = scratch.path() / name;
  make_directories(draft);
  fill(draft);
  for (;;) {
    fs::path place = free_path(parent / name);
    if (rename(draft.c_str(), place.c_str()) == 0) return place;
    // Another thread or process may just have taken the name.
    if (errno != ENOTEMPTY && errno != EEXIST) refuse_file("make", place, errno);
  }
}

Descriptor lock_folder(const fs::path& folder, const InputError& if_taken) {
  make_directories(folder);
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) throw InputError(if_taken);
  return lock;
}

void require_refillable(const fs::path& folder, const FolderOwner& owner) {
  const Ledger ledger = ledger_for(folder, owner);
  for (const auto& file : ledger.files) require_unedited(ledger, folder, file.first);
}

void refill_folder(const fs::path& folder, const FolderOwner& owner, const FillFolder& fill) {
  ledger_for(folder, owner);
  FolderChange change(folder);
  const fs::path& draft = change.draft();
  fill(draft);
  Ledger fresh{owner.verb, owner.backend, owner.origin};
  for (const fs::path& file : files_below(draft)) fresh.add(file, map_file(draft / file).view());

  fs::path earlier_report;
  change.commit([&] {
    const Ledger old = ledger_for(folder, owner);
    for (const auto& [file, entry] : fresh.files) {
      fs::path obstacle = obstacle_before(folder, file);
      if (obstacle.empty() && !old.files.contains(file) && is_there(folder / file))
        obstacle = folder / file;
      if (!obstacle.empty())
        refuse_to_replace(obstacle, "is in the way, and ulpine did not write it");
    }
    RelativePaths gone;
    for (const auto& [file, entry] : old.files) {
      // An edited input that the verb read and writes again is not lost.
      if (!fresh.files.contains(file) || fresh.files.at(file).checksum == entry.checksum ||
          fresh.was_edited(folder, file)) {
        require_unedited(old, folder, file);
      }
      gone.insert(file);
    }
    earlier_report = keep_notes(old, folder, draft);
    if (owner.resumes && !old.origin.empty()) fresh.origin = old.origin;
    write_ledger(fresh, draft);
    return gone;
  });
  if (!earlier_report.empty()) {
    warn("the earlier report may hold your changes, so it is kept as {}", earlier_report.string());
  }
}

bool was_filled_with(const fs::path& folder, std::string_view prefix) {
  return std::ranges::any_of(read_ledger(folder).files, [&](const auto& file) {
    return file.first.filename().string().starts_with(prefix);
  });
}

}  // namespace ulpine
