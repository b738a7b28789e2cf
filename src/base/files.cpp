#include "base/files.h"

#include <system_error>

#include "base/drafts.h"
#include "base/error.h"
#include "base/text.h"
#include "base/text_encoding.h"

namespace ulpine {

namespace fs = std::filesystem;

std::string read_text(const fs::path& path) {
  const MappedFile file = map_file(path);
  return naming(path.string(), [&] { return decode_text(file.view()); });
}

void make_directories(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) refuse_file("make the folder", path, error.value());
}

void copy_folder(const fs::path& from, const fs::path& to) {
  if (fs::exists(to)) return;
  make_directories(to.parent_path());
  const TempDir draft(to.parent_path());
  fs::copy(from, draft.path() / "copy", fs::copy_options::recursive);
  fs::rename(draft.path() / "copy", to);
}

std::string extension_of(const fs::path& path) { return lowercase(path.extension().string()); }

}  // namespace ulpine
