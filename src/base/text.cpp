#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace ulpine {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) { return absl::AsciiStrToLower(text); }

std::string_view trim(std::string_view text) { return absl::StripAsciiWhitespace(text); }

std::vector<std::string_view> split_on(std::string_view text, char separator) {
  if (text.empty()) return {};
  return absl::StrSplit(text, separator);
}

std::vector<std::string> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string> items =
      absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string lower = lowercase(text);
  return std::ranges::any_of(words, [&](auto word) { return lower.find(word) != lower.npos; });
}

std::string nearest_match(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = lowercase(word);
  const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    return edit_distance(lower, lowercase(candidate));
  });
  return best == candidates.end() ? std::string() : *best;
}

std::string describe_bytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

}  // namespace ulpine
