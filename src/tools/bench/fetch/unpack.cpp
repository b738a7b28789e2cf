#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/files.h"
#include "base/library.h"
#include "base/text.h"
#include "tools/bench/fetch/transfer.h"

#define ARCHIVE_CALL(name) ULPINE_FROM(kLibArchive, name)

// zlib's. It comes with libarchive, but its header does not.
extern "C" {
void* gzopen(const char* path, const char* mode);
int gzread(void* file, void* buffer, unsigned size);
int gzclose(void* file);
}

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int kMostEntries = 10'000;
constexpr size_t kMostFraming = size_t{kMostEntries} * 8192;  // headers, long names and padding

[[noreturn]] void damaged(archive* tar) {
  const char* cause = ARCHIVE_CALL(archive_error_string)(tar);
  refuse("it is not a tar archive, or it is damaged ({})",
         trim(cause != nullptr ? cause : "cut short"));
}

// No link is ever made, so a path that looks to stay inside the folder does.
fs::path place_of(archive_entry* entry) {
  const char* name = ARCHIVE_CALL(archive_entry_pathname)(entry);
  fs::path path = name != nullptr ? name : "";
  if (path.empty() || path.is_absolute() || std::ranges::count(path, fs::path("..")) > 0) {
    refuse("its entry {:?} would leave its folder", path.string());
  }
  const auto type = ARCHIVE_CALL(archive_entry_filetype)(entry);
  if ((type != AE_IFREG && type != AE_IFDIR) ||
      ARCHIVE_CALL(archive_entry_hardlink)(entry) != nullptr) {
    throw InputError(fmt::format("its entry {:?} is a link or a special file", path.string()),
                     "pack it with tar --dereference --hard-dereference");
  }
  return path;
}

void extract(archive* tar, const fs::path& path, size_t size) {
  const auto read = ARCHIVE_CALL(archive_read_data);
  make_directories(path.parent_path());
  AtomicFile file(path);
  std::array<char, 1 << 16> buffer;
  while (const la_ssize_t count = read(tar, buffer.data(), buffer.size())) {
    if (count < 0 || static_cast<size_t>(count) > size) damaged(tar);
    size -= count;
    file.write({buffer.data(), static_cast<size_t>(count)});
  }
  file.commit();
}

// libarchive skips gzip's checksum, and a damaged output would be blamed on the backend.
void require_checksum(const fs::path& archive_file, size_t contents) {
  const auto read = ARCHIVE_CALL(gzread);
  void* file = ARCHIVE_CALL(gzopen)(archive_file.c_str(), "rbe");
  if (file == nullptr) refuse("zlib cannot open it");
  std::array<char, 1 << 16> buffer;
  int count = 1;
  for (size_t total = 0; count > 0 && total <= contents + kMostFraming; total += count) {
    count = read(file, buffer.data(), buffer.size());
  }
  const int status = ARCHIVE_CALL(gzclose)(file);
  if (count > 0) refuse("it goes on long after its last entry");
  if (status != 0 || count < 0) refuse("it is damaged: gzip's checksum is wrong or missing");
}

}  // namespace

void unpack(const fs::path& archive_file, const fs::path& folder, const TransferLimits& limits) {
  const MappedFile file = map_file(archive_file);
  const std::unique_ptr<archive, int (*)(archive*)> owner(ARCHIVE_CALL(archive_read_new)(),
                                                          ARCHIVE_CALL(archive_read_free));
  archive* tar = owner.get();
  ARCHIVE_CALL(archive_read_support_filter_gzip)(tar);
  ARCHIVE_CALL(archive_read_support_format_tar)(tar);
  if (ARCHIVE_CALL(archive_read_open_memory)(tar, file.bytes.get(), file.size) != ARCHIVE_OK) {
    damaged(tar);
  }
  size_t room = limits.bytes;
  for (int entries = 0;; ++entries) {
    archive_entry* entry = nullptr;
    const int status = ARCHIVE_CALL(archive_read_next_header)(tar, &entry);
    if (status == ARCHIVE_EOF) return require_checksum(archive_file, limits.bytes - room);
    // A warning is about a name that is not in the locale's encoding, and is kept as it is.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) damaged(tar);
    if (entries == kMostEntries) refuse("it has more than {} entries", kMostEntries);
    const fs::path place = place_of(entry);
    const auto size = static_cast<size_t>(ARCHIVE_CALL(archive_entry_size)(entry));
    if (size > room) {
      throw InputError(fmt::format("it unpacks to more than the limit of {}",
                                   describe_bytes(static_cast<double>(limits.bytes))),
                       "raise --max-download");
    }
    room -= size;
    // macOS adds a "._" file beside each.
    const bool wanted = ARCHIVE_CALL(archive_entry_filetype)(entry) == AE_IFREG &&
                        !place.filename().string().starts_with("._");
    if (wanted) extract(tar, folder / place, size);
  }
}

}  // namespace ulpine
