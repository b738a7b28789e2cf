#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <system_error>

#include "base/drafts.h"
#include "base/error.h"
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
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) refuse_file("read", path, errno);
    if (count > 0) contents->append(buffer.data(), count);
    if (contents->size() > kLongestStream) {
      refuse("{} is a stream of more than {}; save it to a file", path.string(),
             describe_bytes(kLongestStream));
    }
  }
  return {{contents, reinterpret_cast<std::byte*>(contents->data())}, contents->size()};
}

void append_utf8(char32_t code, std::string& text) {
  constexpr std::array<unsigned, 4> kLead = {0, 0xc0, 0xe0, 0xf0};
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLead[extra] | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at + 2 <= bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0xd800 >> 10 && at + 4 <= bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(code, text);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes.substr(2), true);
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return from_utf16(bytes, bytes[0] == 0);
  }
  return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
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

std::string decode_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

std::string read_text(const fs::path& path) { return decode_text(map_file(path).view()); }

void make_directories(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) refuse_file("make the folder", path, error.value());
}

std::string extension_of(const fs::path& path) { return lowercase(path.extension().string()); }

}  // namespace ulpine
