#include "artifacts/folders/report_files.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/seal.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

std::string sealed_markup(std::string text) { return sealed(std::move(text), "<!-- ", " -->"); }

// Those of version 0.1 have no seal, and end with their last tag.
Seal seal_of_markup(std::string_view text, bool looks_ours, std::string_view last_tag) {
  if (!looks_ours) return Seal::absent;
  const Seal seal = seal_of(text);
  if (seal != Seal::absent) return seal;
  return text.ends_with(last_tag) ? Seal::intact : Seal::broken;
}

void require_place(const fs::path& file, std::string_view flag, std::string_view kind,
                   const std::function<Seal(std::string_view)>& examine) {
  if (!file.has_filename() || fs::is_directory(file)) {
    refuse("\"{}\" is not the name of a file, but of a directory", file.string());
  }
  const bool taken = fs::is_regular_file(file) && !fs::is_empty(file);
  if (const Seal seal = taken ? examine(map_file(file).view()) : Seal::intact;
      seal != Seal::intact) {
    throw InputError(
        seal == Seal::broken
            ? fmt::format("{} has been edited since ulpine wrote it", file.string())
            : fmt::format("{} exists, and is not {} that ulpine wrote", file.string(), kind),
        fmt::format("remove it, or give {} another name", flag));
  }
  if (fs::exists(file) && !fs::is_regular_file(file)) return;  // a device or a pipe
  // Folders are made only later, as the verb may want to find its own absent.
  fs::path folder = fs::absolute(file).parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  if (!fs::is_directory(folder) || access(folder.c_str(), W_OK) != 0) {
    refuse("cannot write {}: {} is no folder that you can write to", file.string(),
           folder.string());
  }
}

}  // namespace

void require_page_place(const fs::path& file) {
  require_place(file, "--html", "a page", [](std::string_view text) {
    return seal_of_markup(text, is_page(text), "</html>\n");
  });
}

void require_junit_place(const fs::path& file) {
  require_place(file, "--junit", "a JUnit report", [](std::string_view text) {
    const bool ours = text.find("<testsuite name=\"ulpine ") != std::string_view::npos;
    return seal_of_markup(text, ours, "</testsuites>\n");
  });
}

void require_csv_place(const fs::path& file) {
  require_place(file, "--csv", "a table", [&](std::string_view) { return outer_seal_of(file); });
}

void write_junit(const fs::path& file, std::string xml) {
  require_junit_place(file);
  make_directories(file.parent_path());
  write_file(file, sealed_markup(std::move(xml)));
}

void write_csv(const fs::path& file, std::string_view table) {
  // It may be the very table that -o has just written.
  if (!fs::is_regular_file(file) || map_file(file).view() != table) require_csv_place(file);
  make_directories(file.parent_path());
  write_sealed_outside(file, table);
}

void write_page(const fs::path& file, std::string_view verb, std::string_view document,
                const PageExtras& extras) {
  require_page_place(file);
  make_directories(file.parent_path());
  write_file(file, sealed_markup(html_page(verb, document, extras)));
}

}  // namespace ulpine
