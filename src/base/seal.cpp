#include "base/seal.h"

#include <fmt/format.h>
#include <sys/xattr.h>

#include <bit>

#include "base/files.h"
#include "base/random.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWords = "ulpine replaces this file only while its checksum is ";
constexpr size_t kDigits = 16;
constexpr size_t kLongestClose = std::string_view(" -->\n").size();
constexpr const char* kAttribute = "user.ulpine.checksum";

fs::path file_beside(const fs::path& file) {
  return file.parent_path() / fmt::format(".{}.ulpine", file.filename().string());
}

}  // namespace

// Eight bytes at a time, as a folder of mutants has hundreds of megabytes.
std::string checksum_text(std::string_view bytes) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15ULL;
  uint64_t sum = bytes.size();
  const auto add = [&](size_t count) {
    uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), count);
    sum = (std::rotl(sum, 29) ^ word) * kOdd;
    bytes.remove_prefix(count);
  };
  while (bytes.size() >= sizeof sum) add(sizeof sum);
  if (!bytes.empty()) add(bytes.size());
  return fmt::format("{:016x}", mix(sum, 0));
}

std::string sealed(std::string text, std::string_view open, std::string_view close) {
  text.append(open).append(kWords);
  text += fmt::format("{}{}\n", checksum_text(text), close);
  return text;
}

Seal seal_of(std::string_view text) {
  const size_t found = text.rfind(kWords);
  if (found == std::string_view::npos) return Seal::absent;
  const std::string_view rest = text.substr(found + kWords.size());
  const bool intact = rest.starts_with(checksum_text(text.substr(0, found + kWords.size()))) &&
                      rest.size() <= kDigits + kLongestClose && rest.find('\n') == rest.size() - 1;
  return intact ? Seal::intact : Seal::broken;
}

void write_sealed_outside(const fs::path& file, std::string_view text) {
  write_file(file, text);
  const std::string sum = checksum_text(text);
  if (fs::is_regular_file(file) &&
      setxattr(file.c_str(), kAttribute, sum.data(), sum.size(), 0) != 0) {
    write_file(file_beside(file), sum);
  }
}

Seal outer_seal_of(const fs::path& file) {
  std::string sum(kDigits, ' ');
  if (getxattr(file.c_str(), kAttribute, sum.data(), sum.size()) < 0) {
    if (!fs::exists(file_beside(file))) return Seal::absent;
    sum = read_text(file_beside(file));
  }
  return sum == checksum_text(map_file(file).view()) ? Seal::intact : Seal::broken;
}

}  // namespace ulpine
