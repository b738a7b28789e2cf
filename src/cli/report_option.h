#pragma once

#include <filesystem>
#include <mutex>
#include <string_view>

#include "cli/verb.h"
#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"
#include "views/page.h"

namespace ulpine {

// Sets `file`, once it is clear that a page may be written there.
Option html_option(std::filesystem::path& file);

// Throws InputError if the file cannot be written, or holds something else than an unedited page.
void require_page_place(const std::filesystem::path& file);

// The same for a JUnit report and for a table.
void require_junit_place(const std::filesystem::path& file);
void require_csv_place(const std::filesystem::path& file);

void write_junit(const std::filesystem::path& file, std::string xml);
void write_csv(const std::filesystem::path& file, std::string_view table);

// Does nothing if `file` is empty.
void write_page(const std::filesystem::path& file, std::string_view verb, std::string_view document,
                const PageExtras& extras = {});

// The pictures of a check, from any thread. Each costs the widest band, so a page has only so many.
class Gallery {
 public:
  // Takes the worst trial of each backend, and frees the trials' assessments.
  void add(const std::string& model, const Case& test_case, std::vector<BackendTrial>& trials,
           Runtime& runtime);
  const PageExtras& extras() const { return extras_; }

 private:
  bool admits(const BackendTrial& trial);

  std::mutex mutex_;
  int passed_ = 0;
  int failed_ = 0;
  PageExtras extras_;
};

}  // namespace ulpine
