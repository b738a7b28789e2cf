#include "base/drafts.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// A draft is called .ulpine-BOOT-PID-RANDOM.part.
constexpr std::string_view kPrefix = ".ulpine-";
constexpr std::string_view kSuffix = ".part";
constexpr size_t kBootDigits = 8;
// Another machine's processes cannot be seen, nor on every shared disk its locks.
constexpr time_t kLongestIdleSeconds = time_t{24} * 60 * 60;

struct OwnDrafts {
  std::recursive_mutex mutex;
  std::map<fs::path, int> locks;
  fs::path last_swept;  // files mostly come many to one folder
};

// Never destroyed, as a thread may still be at work when the process ends.
OwnDrafts& own() {
  static auto* const drafts = new OwnDrafts;
  return *drafts;
}

const std::string& this_machines_prefix() {
  static const std::string prefix = [] {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    return fmt::format("{}{}-", kPrefix, boot.substr(0, kBootDigits));
  }();
  return prefix;
}

bool owner_has_ended(const std::string& name) {
  if (!name.starts_with(this_machines_prefix())) return false;
  const auto owner = std::strtol(name.c_str() + this_machines_prefix().size(), nullptr, 10);
  return owner > 0 && kill(static_cast<pid_t>(owner), 0) != 0 && errno == ESRCH;
}

// The lock speaks for an owner in another container, and for one that has run for days.
void remove_if_stale(const fs::path& draft) {
  const int file = open(draft.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  if (fstat(file, &status) == 0 && status.st_uid == geteuid() &&
      (owner_has_ended(draft.filename()) ||
       std::time(nullptr) - status.st_mtime > kLongestIdleSeconds) &&
      (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
  }
  close(file);
}

void adopt(const fs::path& draft) {
  const int lock = open(draft.c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock, LOCK_SH | LOCK_NB);
  own().locks[draft] = lock;
}

void discard(const fs::path& draft) {
  std::error_code ignored;
  fs::remove_all(draft, ignored);
  const std::scoped_lock lock(own().mutex);
  if (const auto entry = own().locks.extract(draft)) close(entry.mapped());
}

}  // namespace

void refuse_file(std::string_view action, const fs::path& path, int code) {
  const bool is_full = code == ENOSPC || code == EDQUOT;
  const bool is_scratch = path.native().starts_with((system_temporary_folder() / kPrefix).native());
  throw InputError(
      fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code)),
      is_full && is_scratch ? "make room there, or set TMPDIR to another folder" : "");
}

fs::path system_temporary_folder() {
  const char* preferred = std::getenv("TMPDIR");
  return fs::absolute(preferred != nullptr && *preferred != 0 ? preferred : "/tmp");
}

bool is_draft(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with(kPrefix) && name.ends_with(kSuffix);
}

void remove_stale_drafts(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; entry != end;
       entry.increment(error)) {
    if (is_draft(entry->path())) remove_if_stale(entry->path());
  }
}

fs::path new_draft_path(const fs::path& folder) {
  const std::scoped_lock lock(own().mutex);
  if (std::ranges::none_of(folder, is_draft) &&
      std::exchange(own().last_swept, folder / ".") != folder / ".") {
    remove_stale_drafts(folder);
  }
  static std::mt19937_64 random(std::random_device{}());
  return folder /
         fmt::format("{}{}-{:012x}{}", this_machines_prefix(), getpid(), random() >> 16, kSuffix);
}

void discard_own_drafts() noexcept {
  try {
    own().mutex.lock();
    std::error_code ignored;
    for (const auto& draft : own().locks) fs::remove_all(draft.first, ignored);
  } catch (const std::exception&) {
    return;  // out of memory; the next run removes them
  }
}

void without_discarding(const std::function<void()>& work) {
  const std::scoped_lock lock(own().mutex);
  work();
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) refuse_file("write", path_, errno);
    return;
  }
  // A link is the user's, and stays.
  if (exists && fs::is_symlink(path_)) path_ = fs::canonical(path_);
  const std::scoped_lock lock(own().mutex);
  draft_ = new_draft_path(path_.parent_path());
  descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse_file("write", path_, errno);
  adopt(draft_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) discard(draft_);
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) refuse_file("write", path_, errno);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void AtomicFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) refuse_file("write", path_, errno);
  if (draft_.empty()) return;
  const std::scoped_lock lock(own().mutex);
  if (rename(draft_.c_str(), path_.c_str()) != 0) refuse_file("write", path_, errno);
  discard(std::exchange(draft_, {}));
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

TempDir::TempDir(const fs::path& parent) {
  const fs::path folder = parent.empty() ? system_temporary_folder() : fs::absolute(parent);
  const std::scoped_lock lock(own().mutex);
  path_ = new_draft_path(folder);
  if (mkdir(path_.c_str(), S_IRWXU) != 0) refuse_file("make a temporary folder in", folder, errno);
  adopt(path_);
}

TempDir::TempDir(TempDir&& other) noexcept { path_.swap(other.path_); }

TempDir& TempDir::operator=(TempDir&& other) noexcept {
  path_.swap(other.path_);
  return *this;
}

TempDir::~TempDir() {
  if (!path_.empty()) discard(path_);
}

}  // namespace ulpine
