#include "base/home.h"

#include <cctype>
#include <cstdlib>
#include <filesystem>

namespace ulpine {
namespace {

// Empty if there is none, or if it is the root.
std::string home_folder() {
  const char* named = std::getenv("HOME");
  std::string home = named != nullptr && *named == '/' ? named : "";
  while (home.ends_with('/')) home.pop_back();
  return home;
}

bool is_in_a_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || byte > 127 || letter == '_' || letter == '-' || letter == '.';
}

// Not in /mnt/home/ann, but in -I/home/ann and after an escape such as \n.
bool starts_a_path(std::string_view before) {
  size_t start = before.size();
  while (start > 0 && is_in_a_name(before[start - 1])) --start;
  if (start == before.size()) return !before.ends_with('~');
  return before[start] == '-' || (start > 0 && before[start - 1] == '\\');
}

// Not in /home/anna, but at the end of a sentence.
bool ends_a_name(std::string_view after) {
  if (after.starts_with('.')) after.remove_prefix(1);
  return after.empty() || !is_in_a_name(after.front());
}

std::string with_tilde_for(std::string_view folder, std::string_view text) {
  std::string result;
  for (size_t at = 0; (at = text.find(folder)) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at + folder.size());
    result += starts_a_path(result) && ends_a_name(text) ? "~" : folder;
  }
  return result += text;
}

}  // namespace

std::string without_home(std::string_view text, std::string (*spell)(const std::string&)) {
  static const std::string home = home_folder();
  // The working directory, and so each path that was made absolute, has its links resolved.
  static const std::string resolved = [] {
    std::error_code missing;
    return std::filesystem::canonical(home, missing).string();
  }();
  std::string result(text);
  for (const std::string* folder : {&home, &resolved}) {
    if (folder->size() > 1) result = with_tilde_for(spell ? spell(*folder) : *folder, result);
  }
  return result;
}

std::string with_home(std::string_view text) {
  std::string result(text);
  const size_t at = text.starts_with('~') ? 0 : text.find('=') + 1;
  if (text.substr(at) == "~" || text.substr(at).starts_with("~/")) {
    result.replace(at, 1, home_folder());
  }
  return result;
}

}  // namespace ulpine
