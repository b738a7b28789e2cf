#include "views/json/csv.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <charconv>
#include <ranges>

#include "base/text.h"

namespace ulpine {
namespace {

bool is_number(std::string_view text) {
  double number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

bool looks_like_formula(std::string_view text) {
  return (trim(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r\n") == 0) &&
         !is_number(text);
}

std::string csv_field(std::string_view text) {
  const std::string field =
      (looks_like_formula(text) ? "'" : "") + absl::StrReplaceAll(text, {{"\"", "\"\""}});
  // Some spreadsheets also split at semicolons and tabs.
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? field : '"' + field + '"';
}

}  // namespace

std::string csv_line(std::span<const std::string> fields) {
  return fmt::format("{}\n", fmt::join(std::views::transform(fields, csv_field), ","));
}

}  // namespace ulpine
