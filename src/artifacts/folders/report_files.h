#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "views/page/page.h"

// Single files that show a result. Each replaces only one that ulpine wrote.
namespace ulpine {

// Throws InputError if the file cannot be written, or holds something else than an unedited page.
void require_page_place(const std::filesystem::path& file);

// The same for a JUnit report and for a table.
void require_junit_place(const std::filesystem::path& file);
void require_csv_place(const std::filesystem::path& file);

void write_junit(const std::filesystem::path& file, std::string xml);
void write_csv(const std::filesystem::path& file, std::string_view table);

void write_page(const std::filesystem::path& file, std::string_view verb, std::string_view document,
                const PageExtras& extras);

}  // namespace ulpine
