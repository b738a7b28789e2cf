#include "artifacts/folders/ledger.h"

#include <fmt/format.h>

#include <chrono>
#include <sstream>

#include "base/files.h"
#include "base/seal.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// A line is a file's relative path, or starts with a slash: "/ulpine VERB", "/finding BACKEND
// ORIGIN", or "/checksum SUM SIZE" for the file on the line before.
constexpr std::string_view kLedger = ".ulpine-files";
// Copying a folder may leave its files this much younger than its ledger.
constexpr std::chrono::seconds kCopyingTime(2);

}  // namespace

void Ledger::add(const fs::path& file, std::string_view contents) {
  files[file] = {checksum_text(contents), contents.size()};
}

bool Ledger::was_edited(const fs::path& folder, const fs::path& file) const {
  if (!fs::is_regular_file(fs::symlink_status(folder / file))) return true;
  const std::string& checksum = files.at(file).checksum;
  if (!checksum.empty()) return checksum != checksum_text(map_file(folder / file).view());
  return fs::last_write_time(folder / file) > fs::last_write_time(folder / kLedger) + kCopyingTime;
}

fs::path obstacle_before(const fs::path& folder, const fs::path& file) {
  fs::path way = folder;
  for (const fs::path& part : file.parent_path()) {
    const fs::file_status status = fs::symlink_status(way /= part);
    if (fs::exists(status) && !fs::is_directory(status)) return way;
  }
  return {};
}

Ledger read_ledger(const fs::path& folder) {
  // In version 0.1 a folder of findings had no line for its verb.
  Ledger ledger{.verb = "reduce"};
  if (!fs::exists(folder / kLedger)) return ledger;
  const std::string text = read_text(folder / kLedger);
  Ledger::Entry* last = nullptr;
  for (const std::string_view line : split_on(text, '\n')) {
    if (line.starts_with('/')) {
      std::istringstream words{std::string(line)};
      std::string key;
      words >> key;
      if (key == "/ulpine") words >> ledger.verb;
      if (key == "/finding") words >> ledger.backend >> ledger.origin;
      if (key == "/checksum" && last != nullptr) words >> last->checksum >> last->size;
      continue;
    }
    const fs::path path = fs::path(line).lexically_normal();
    const bool inside = path.has_filename() && *path.begin() != ".." && path != "." &&
                        obstacle_before(folder, path).empty();
    last = inside ? &ledger.files[path] : nullptr;
  }
  return ledger;
}

void write_ledger(const Ledger& ledger, const fs::path& folder) {
  std::string text = fmt::format("/ulpine {}\n", ledger.verb);
  if (!ledger.backend.empty())
    text += fmt::format("/finding {} {}\n", ledger.backend, ledger.origin);
  for (const auto& [file, entry] : ledger.files) {
    text += fmt::format("{}\n/checksum {} {}\n", file.string(), entry.checksum, entry.size);
  }
  write_file(folder / kLedger, text);
}

}  // namespace ulpine
