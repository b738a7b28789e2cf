#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <clocale>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/library.h"
#include "base/memory.h"
#include "base/text.h"
#include "tensor/bundle.h"
#include "tensor/npy.h"

namespace ulpine {
namespace {

#define ARCHIVE(name) ULPINE_FROM(kLibArchive, archive_##name)

// libarchive converts names to the locale's encoding, and ONNX's names are UTF-8.
class Utf8Locale {
 public:
  Utf8Locale() : previous_(uselocale(utf8())) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(previous_); }

 private:
  static locale_t utf8() {
    static locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t previous_;
};

[[noreturn]] void damaged(archive* zip) {
  const char* cause = ARCHIVE(error_string)(zip);
  refuse("it is not a .npz file, or it is damaged ({})",
         trim(cause != nullptr ? cause : "cut short"));
}

std::string read_member(archive* zip, size_t size) {
  if (size > memory_limit() / 2) {
    refuse("it unpacks to {}, more than memory holds", describe_bytes(static_cast<double>(size)));
  }
  const auto read = ARCHIVE(read_data);
  std::string bytes;
  bytes.reserve(size);
  std::array<char, 1 << 16> buffer;
  while (const la_ssize_t count = read(zip, buffer.data(), buffer.size())) {
    if (count < 0 || bytes.size() + count > size) damaged(zip);
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

Bundle unzip(std::string_view bytes) {
  const Utf8Locale locale;
  const std::unique_ptr<archive, int (*)(archive*)> owner(ARCHIVE(read_new)(), ARCHIVE(read_free));
  archive* zip = owner.get();
  ARCHIVE(read_support_format_zip_seekable)(zip);
  if (ARCHIVE(read_open_memory)(zip, bytes.data(), bytes.size()) != ARCHIVE_OK) damaged(zip);
  Bundle arrays;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = ARCHIVE(read_next_header)(zip, &entry)) != ARCHIVE_EOF;) {
    const char* path = status == ARCHIVE_OK ? ARCHIVE(entry_pathname)(entry) : nullptr;
    if (path == nullptr) damaged(zip);
    std::string name = path;
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    name.resize(name.rfind('.'));
    arrays.push_back(npy_array(name, read_member(zip, ARCHIVE(entry_size)(entry))));
  }
  if (arrays.empty()) refuse("it holds no arrays");
  return arrays;
}

}  // namespace

NamedArray npy_array(std::string name, std::string bytes) {
  return {std::move(name), [bytes = std::move(bytes)](std::string_view origin, DType wanted) {
            return parse_npy(bytes, origin, wanted);
          }};
}

Bundle read_npz(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return naming(path.string(), [&] { return unzip(file.view()); });
}

}  // namespace ulpine
