#include "base/folder_change.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "base/drafts.h"
#include "base/error.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// Each must be linked into the stand-in, for every change.
constexpr size_t kMostOtherFiles = 1000;

struct Change {
  fs::path draft;
  RelativePaths fresh;
  RelativePaths gone;
};

class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) refuse_file("write to", folder, errno);
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    close(descriptor_);
    throw InputError(fmt::format("another ulpine is at work in {}", folder.string()),
                     "choose another folder with -o");
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    flock(descriptor_, LOCK_UN);  // a child that is just starting may share the descriptor
    close(descriptor_);
  }

 private:
  int descriptor_;
};

fs::path real_path(const fs::path& folder) {
  const fs::path real = fs::weakly_canonical(fs::absolute(folder));
  return real.has_filename() ? real : real.parent_path();
}

// Linux compares the mounts before it looks for the file, so this moves nothing.
bool is_mount_point(const fs::path& folder) {
  constexpr const char* kAbsent = ".ulpine-absent";
  return rename((folder / kAbsent).c_str(), (folder.parent_path() / kAbsent).c_str()) != 0 &&
         errno == EXDEV;
}

// Beside the folder if that can be, so that a killed run leaves nothing in it.
fs::path place_for_draft(const fs::path& folder) {
  fs::path parent = folder.parent_path();
  if (!fs::exists(folder)) {
    make_directories(parent);
    return parent;
  }
  if (!fs::is_directory(folder)) refuse("{} exists, and is not a folder", folder.string());
  if (access(folder.c_str(), W_OK) != 0) refuse_file("write to", folder, errno);
  remove_stale_drafts(folder);
  std::error_code ignored;
  const bool beside = !fs::equivalent(folder, ".", ignored) && !is_mount_point(folder) &&
                      access(parent.c_str(), W_OK) == 0;
  return beside ? parent : folder;
}

// One file at a time. Called again after a break, it does what is left.
void apply(const Change& change, const fs::path& folder) {
  for (fs::path file : change.gone) {
    if (change.fresh.contains(file)) continue;
    fs::remove(folder / file);
    // Folders that this leaves empty would pass for data sets.
    do {
      file = file.parent_path();
    } while (!file.empty() && rmdir((folder / file).c_str()) == 0);
  }
  for (const fs::path& file : change.fresh) {
    if (!fs::exists(change.draft / file)) continue;
    make_directories((folder / file).parent_path());
    fs::rename(change.draft / file, folder / file);
  }
}

// A child in a process group of its own finishes the work, even if this process is killed.
void apply_apart(const Change& change, const fs::path& folder) {
  const pid_t child = fork();
  if (child == 0) {
    setpgid(0, 0);
    try {
      apply(change, folder);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = -1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) apply(change, folder);
}

// The files that stay. Nothing if the folder is too full for a stand-in, or if others may be at
// work in it: in a folder of their own, or on a draft.
std::optional<RelativePaths> other_files(const Change& change, const fs::path& folder) {
  RelativePaths touched;
  for (const RelativePaths* files : {&change.fresh, &change.gone}) {
    for (fs::path path : *files) {
      while (!path.empty() && touched.insert(path).second) path = path.parent_path();
    }
  }
  RelativePaths others;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path path = entry.path().lexically_relative(folder);
    if (touched.contains(path)) continue;
    others.insert(path);
    if (fs::is_directory(entry.symlink_status()) || is_draft(path) ||
        others.size() > kMostOtherFiles) {
      return std::nullopt;
    }
  }
  return others;
}

ino_t inode_of(const fs::path& file) {
  struct stat status{};
  return lstat(file.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool link_all(const RelativePaths& files, const fs::path& from, const fs::path& to,
              std::set<ino_t>& linked) {
  for (const fs::path& file : files) {
    make_directories((to / file).parent_path());
    if (link((from / file).c_str(), (to / file).c_str()) != 0) return false;
    linked.insert(inode_of(to / file));
  }
  return true;
}

bool exchange(const fs::path& one, const fs::path& other) {
  constexpr unsigned kExchange = 2;  // RENAME_EXCHANGE, which old C libraries lack
  return syscall(SYS_renameat2, AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), kExchange) == 0;
}

// A finished copy, made of hard links, takes the folder's place while the folder itself is changed
// out of sight. That then comes back, as a shell may be in it. Returns false, with nothing
// changed, where this cannot be done.
bool apply_behind_stand_in(const Change& change, const fs::path& folder, const fs::path& aside) {
  const std::optional<RelativePaths> others = other_files(change, folder);
  std::set<ino_t> linked;
  if (!others || !fs::create_directory(aside, folder) ||
      !link_all(change.fresh, change.draft, aside, linked) ||
      !link_all(*others, folder, aside, linked)) {
    return false;
  }
  const FolderLock lock(aside);
  if (!exchange(aside, folder)) return false;
  apply(change, aside);
  if (!exchange(aside, folder)) return true;
  // What someone saved there in that moment.
  Change late{aside, files_below(aside)};
  std::erase_if(late.fresh,
                [&](const fs::path& file) { return linked.contains(inode_of(aside / file)); });
  apply(late, folder);
  return true;
}

}  // namespace

RelativePaths files_below(const fs::path& folder) {
  RelativePaths files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.insert(entry.path().lexically_relative(folder));
  }
  return files;
}

FolderChange::FolderChange(const fs::path& folder)
    : folder_(real_path(folder)),
      scratch_(place_for_draft(folder_)),
      draft_(scratch_.path() / "new") {
  make_directories(draft_);
}

void FolderChange::commit(const std::function<RelativePaths()>& plan) {
  std::optional<FolderLock> lock;
  if (fs::exists(folder_)) lock.emplace(folder_);
  Change change{.draft = draft_, .gone = plan()};
  change.fresh = files_below(draft_);
  const fs::path aside = scratch_.path() / "aside";
  without_discarding([&] {
    if (!lock) {
      make_directories(aside);
      apply(change, aside);
      if (rename(aside.c_str(), folder_.c_str()) != 0) refuse_file("make", folder_, errno);
    } else if (scratch_.path().parent_path() == folder_ ||
               !apply_behind_stand_in(change, folder_, aside)) {
      apply_apart(change, folder_);
    }
  });
}

}  // namespace ulpine
