#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/drafts.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestStream = size_t{1} << 30;

struct Closer {
  int descriptor;
  ~Closer() { close(descriptor); }
};

MappedFile read_stream(int descriptor, const fs::path& path) {
  const auto contents = std::make_shared<std::string>();
  const size_t longest = std::min(kLongestStream, memory_limit() / 2);
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) refuse_file("read", path, errno);
    if (count <= 0) continue;
    if (contents->size() + count > longest) {
      refuse("{} is a stream of more than {}; save it to a file", path.string(),
             describe_bytes(static_cast<double>(longest)));
    }
    contents->append(buffer.data(), count);
  }
  return {{contents, reinterpret_cast<std::byte*>(contents->data())}, contents->size()};
}

}  // namespace

void MappedFile::move_out(std::string_view part, std::byte* to) const {
  constexpr size_t kStep = size_t{4} << 20;
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  for (size_t done = 0; done < part.size(); done += kStep) {
    const std::string_view step = part.substr(done, kStep);
    std::memcpy(to + done, step.data(), step.size());
    if (!mapped || step.size() < page) continue;
    // The mapping is read-only, so a neighbour that shares a page just faults it in again.
    const uintptr_t lead = reinterpret_cast<uintptr_t>(step.data()) % page;
    madvise(const_cast<char*>(step.data()) - lead, step.size() + lead, MADV_DONTNEED);
  }
}

MappedFile map_file(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse_file("read", path, errno);
  const Closer closer{descriptor};
  struct stat status{};
  if (fstat(descriptor, &status) != 0) refuse_file("read", path, errno);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(descriptor, path);

  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return read_stream(descriptor, path);
  return {{static_cast<std::byte*>(start), [size](std::byte* bytes) { munmap(bytes, size); }},
          size,
          true};
}

}  // namespace ulpine
