#include "tools/bench/fetch/fetch.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

#include "base/cache.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/url.h"
#include "base/warnings.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKeyDigits = 32;
constexpr size_t kLongestName = 100;
// Beside a download, whose own name never begins with a dot.
constexpr std::string_view kEtagFile = ".etag";

bool has_scheme(std::string_view location, std::string_view scheme) {
  return lowercase(location.substr(0, scheme.size())) == scheme;
}

bool is_remote(std::string_view location) {
  return has_scheme(location, "http://") || has_scheme(location, "https://");
}

std::string_view without_digest(std::string_view location) {
  return location.substr(0, location.rfind(kDigestMark));
}

std::string wanted_digest(std::string_view location) {
  const size_t mark = location.rfind(kDigestMark);
  if (mark == std::string_view::npos) return {};
  std::string digest = lowercase(trim(location.substr(mark + kDigestMark.size())));
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    refuse("its digest is not a SHA-256, which has 64 hexadecimal digits");
  }
  return digest;
}

void require_digest(const fs::path& file, const std::string& wanted) {
  if (wanted.empty()) return;
  if (const std::string found = sha256_of_file(file); found != wanted) {
    refuse("its SHA-256 is {}, but should be {}", found, wanted);
  }
}

fs::path path_of_file_url(std::string_view url) {
  url.remove_prefix(std::string_view("file:").size());
  for (const std::string_view host : {"//localhost/", "///"}) {
    if (url.starts_with(host)) url.remove_prefix(host.size() - 1);
  }
  if (url.starts_with("//")) {
    throw InputError("it names another host", "write file:///absolute/path, or file:relative/path");
  }
  std::string path;
  for (size_t i = 0; i < url.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = url.data() + i + 1;
    const bool escaped = url[i] == '%' && i + 2 < url.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escaped ? static_cast<char>(byte) : url[i];
    if (escaped) i += 2;
  }
  return path;
}

// Its extension says what it holds.
std::string file_name_in(std::string_view url) {
  const std::string shown = shown_location(url);
  std::string name = shown.substr(shown.rfind('/') + 1);
  name.erase(0, name.size() - std::min(name.size(), kLongestName));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name.empty() || name.starts_with('.') ? "download" + name : name;
}

bool is_archive(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) return false;
  const std::string extension = extension_of(path);
  return extension == ".tgz" || extension == ".tar" || extension == ".gz" ||
         map_file(path).view().starts_with("\x1f\x8b\x08");
}

// Archives often wrap their files in one folder.
fs::path innermost(fs::path folder) {
  for (;;) {
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::erase_if(entries, [](const fs::path& path) { return path.filename() == ".DS_Store"; });
    if (entries.size() != 1 || !fs::is_directory(entries.front())) return folder;
    folder = entries.front();
  }
}

fs::path opened(const fs::path& path, const TransferLimits& limits) {
  if (!is_archive(path)) return path;
  const fs::path folder = cache_folder("unpacked") / sha256_of_file(path).substr(0, kKeyDigits);
  if (!fs::exists(folder)) {
    const TempDir draft(folder.parent_path());
    unpack(path, draft.path(), limits);
    std::error_code lost_a_race;
    fs::rename(draft.path(), folder, lost_a_race);
  }
  return innermost(folder);
}

fs::path fetch_remote(const std::string& url, const std::string& digest,
                      const TransferLimits& limits) {
  const fs::path file = cache_folder("downloads") /
                        sha256(url + '\n' + digest).substr(0, kKeyDigits) / file_name_in(url);
  const bool cached = fs::exists(file);
  if (cached && !digest.empty() && sha256_of_file(file) == digest) return opened(file, limits);
  const fs::path etag_file = file.parent_path() / kEtagFile;
  const std::string known_etag = cached && fs::exists(etag_file) ? read_text(etag_file) : "";
  // Only what has passed every check enters the cache.
  const TempDir draft(cache_folder("downloads"));
  const fs::path fresh = draft.path() / file.filename();
  Download answer;
  try {
    answer = download(url, fresh, limits, known_etag);
  } catch (const Unreachable& error) {
    if (!cached || !digest.empty()) throw;
    if (limits.must_be_current) {
      throw InputError(fmt::format("{}, and an earlier copy may be out of date", error.what()),
                       "with #sha256=HEX after the URL, it is fetched only once");
    }
    warn("{}: {}; using an earlier copy, which may be out of date", shown_url(url), error.what());
    return opened(file, limits);
  }
  if (answer.unchanged) return opened(file, limits);
  require_digest(fresh, digest);
  const fs::path contents = opened(fresh, limits);
  make_directories(file.parent_path());
  fs::remove(etag_file);
  fs::rename(fresh, file);
  if (digest.empty() && !answer.etag.empty()) write_file(etag_file, answer.etag);
  return contents == fresh ? file : contents;
}

}  // namespace

bool is_url(std::string_view location) {
  return has_url_scheme(location) || has_scheme(location, "file:");
}

std::string shown_location(std::string_view location) {
  return shown_url(without_digest(location));
}

fs::path fetch(std::string_view location, const fs::path& base, const TransferLimits& limits) {
  return naming(shown_location(location), [&] {
    const std::string digest = wanted_digest(location);
    const std::string where(without_digest(location));
    if (is_remote(where)) return fetch_remote(where, digest, limits);
    if (!has_scheme(where, "file:") && where.find("://") != std::string::npos) {
      refuse("only file:, http: and https: URLs can be read");
    }
    const fs::path path = base / (is_url(where) ? path_of_file_url(where) : fs::path(where));
    require_digest(path, digest);
    return opened(path, limits);
  });
}

}  // namespace ulpine
