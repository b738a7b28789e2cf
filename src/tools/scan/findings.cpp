#include "tools/scan/findings.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace ulpine::scan {
namespace {

namespace fs = std::filesystem;

constexpr int kContextLines = 3;
constexpr size_t kLongestLine = 1000;

// Reads source files, and gives their places the names under which they are shown.
class SourceFiles {
 public:
  explicit SourceFiles(const fs::path& root) : root_(root) {}

  // Links are followed, since a header may be reached by several paths.
  const std::string& shown(const std::string& path) {
    const auto [entry, added] = names_.try_emplace(path);
    if (added) {
      std::error_code error;
      fs::path real = fs::canonical(path, error);
      if (error) real = path;
      const fs::path below = real.lexically_relative(root_);
      entry->second = below.empty() || *below.begin() == ".." ? real : below;
    }
    return entry->second;
  }

  const std::vector<std::string>& lines(const std::string& file) {
    const auto [entry, added] = lines_.try_emplace(file);
    std::error_code ignored;
    if (!added || !fs::is_regular_file(root_ / file, ignored)) return entry->second;
    try {
      const std::string text = read_text(root_ / file);
      for (const auto line : std::views::split(text, '\n')) {
        entry->second.emplace_back(line.data(), std::min(line.size(), kLongestLine));
      }
      if (text.ends_with('\n')) entry->second.pop_back();
    } catch (const InputError&) {
      entry->second.clear();
    }
    return entry->second;
  }

  void fill(Location& at) {
    at.file = shown(at.file);
    if (at.line > 0 && at.line <= std::ssize(lines(at.file)))
      at.source = lines(at.file)[at.line - 1];
  }

  void fill(Site& site) {
    fill(site.at);
    if (site.witness) fill(*site.witness);
    if (site.at.source.empty()) return;
    const std::vector<std::string>& all = lines(site.at.file);
    site.context_start = std::max(1, site.at.line - kContextLines);
    site.context.assign(
        all.begin() + site.context_start - 1,
        all.begin() + std::min<ptrdiff_t>(site.at.line + kContextLines, all.size()));
  }

 private:
  const fs::path& root_;
  std::map<std::string, std::string> names_;
  std::map<std::string, std::vector<std::string>> lines_;
};

using Line = std::tuple<std::string, int, std::string>;

// Where there are no lines, functions stand in for them.
Line line_of(const Location& at, SourceFiles& files) {
  return {files.shown(at.file), at.line, at.line == 0 ? at.function : ""};
}

void absorb(Site& into, Site other) {
  if (other.hazard < into.hazard) std::swap(into, other);
  into.hazards.merge(other.hazards);
  into.through.merge(other.through);
}

auto rank_of(const Site& site) {
  const Format& format = *format_named(site.hazard == Hazard::widening ? site.from : site.to);
  // Within a hazard, narrowing to float32 comes after all narrowing to less.
  return std::tuple(site.hazard, !is_narrow(format), site.at.file, site.at.line, site.at.column,
                    site.from, site.to);
}

// Empty if there is none.
fs::path checkout_around(fs::path folder) {
  std::error_code ignored;
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", ignored)) return folder;
  }
  return {};
}

// A build folder may lie outside it.
fs::path repository_of(const Findings& findings) {
  fs::path found = checkout_around(findings.root);
  for (size_t i = 0; found.empty() && i < findings.sites.size(); ++i) {
    found = checkout_around((findings.root / findings.sites[i].at.file).parent_path());
  }
  return found.empty() ? findings.root : found;
}

}  // namespace

size_t Findings::new_sites() const { return std::ranges::count_if(sites, &Site::is_new); }

Findings merge(std::vector<UnitResult> results, const fs::path& root, bool keep_harmless) {
  Findings findings{.root = root, .files = results.size()};
  SourceFiles files(root);
  std::map<std::tuple<Line, std::string, std::string>, Site> sites;
  std::map<Line, Kernel> kernels;
  std::map<std::tuple<Line, std::string, std::string>, PluginRemark> remarks;
  for (UnitResult& result : results) {
    for (Site& site : result.sites) {
      const auto [entry, added] =
          sites.try_emplace({line_of(site.at, files), site.from, site.to}, site);
      if (!added) absorb(entry->second, std::move(site));
    }
    for (const Kernel& kernel : result.kernels) {
      Kernel& merged = kernels.try_emplace(line_of(kernel.at, files), kernel).first->second;
      for (const auto& [name, approximate] : kernel.calls) merged.calls[name] |= approximate;
    }
    for (const PluginRemark& remark : result.remarks) {
      remarks.try_emplace({line_of(remark.at, files), remark.pass, remark.message}, remark);
    }
    if (result.failure) {
      result.failure->file = files.shown(result.failure->file);
      findings.failures.push_back(*result.failure);
    }
    findings.warnings.insert(result.warnings.begin(), result.warnings.end());
    findings.cached += result.cached ? 1 : 0;
    findings.clang_seconds += result.clang_seconds;
    findings.analysis_seconds += result.analysis_seconds;
  }
  for (Site& site : std::views::values(sites)) {
    if (site.hazard == Hazard::harmless && !keep_harmless) {
      ++findings.dropped;
    } else {
      files.fill(findings.sites.emplace_back(std::move(site)));
    }
  }
  std::ranges::stable_sort(findings.sites, {}, rank_of);
  for (const Kernel& kernel : std::views::values(kernels)) {
    files.fill(findings.kernels.emplace_back(kernel).at);
  }
  for (const PluginRemark& remark : std::views::values(remarks)) {
    files.fill(findings.remarks.emplace_back(remark).at);
  }
  findings.repository = repository_of(findings);
  return findings;
}

void compare_with(const Baseline& baseline, Findings& findings) {
  const auto key_of = [](const Site& site) {
    return std::tuple(site.from, site.to, identity_of(site.at));
  };
  // Either the checkout or the working folder may have moved.
  const auto same_file = [&](const Site& old, const Site& site) {
    const fs::path before = baseline.root / old.at.file;
    const fs::path now = findings.root / site.at.file;
    return old.at.file == site.at.file || before == now ||
           before.lexically_relative(baseline.root) == now.lexically_relative(findings.root);
  };
  std::multimap<std::tuple<std::string, std::string, std::string>, const Site*> unmatched;
  for (const Site& old : baseline.sites) unmatched.emplace(key_of(old), &old);
  findings.has_baseline = true;
  // Of several lines that read alike, those that have not moved are matched first.
  for (const bool in_place : {true, false}) {
    for (Site& site : findings.sites) {
      const auto [first, last] = unmatched.equal_range(key_of(site));
      const auto match = std::find_if(first, last, [&](const auto& entry) {
        const Site& old = *entry.second;
        return same_file(old, site) && old.hazard <= site.hazard &&
               (!in_place || (old.at.line == site.at.line && old.hazard == site.hazard));
      });
      if (!site.is_new || match == last) continue;
      site.is_new = false;
      unmatched.erase(match);
    }
  }
}

std::string identity_of(const Location& at) {
  std::string text = at.source.empty() ? at.function : at.source;
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t' || letter < 0; });
  return text;
}

std::string message_of(const Site& site) {
  const bool is_cast = site.from != site.to;
  const std::string_view meaning = !is_cast && site.hazard == Hazard::accumulation
                                       ? "a running sum or product is kept in this format"
                                       : text_of(site.hazard).meaning;
  return fmt::format("{}: {}{}{}", is_cast ? site.from + " to " + site.to : site.to, meaning,
                     site.reason.empty() ? "" : ", as ", site.reason);
}

std::string_view witness_message(Hazard hazard) {
  switch (hazard) {
    case Hazard::accumulation: return "accumulated here";
    case Hazard::round_trip: return "widened again here";
    case Hazard::sensitive: return "the error is magnified here";
    default: return "used here";
  }
}

}  // namespace ulpine::scan
