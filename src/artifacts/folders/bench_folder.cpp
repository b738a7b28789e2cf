#include "artifacts/folders/bench_folder.h"

#include <algorithm>

#include "artifacts/folders/folders.h"
#include "base/files.h"
#include "base/seal.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kResults = "bench.json";
constexpr std::string_view kTable = "bench.md";
constexpr const char* kInTheWay = "remove it, or choose another folder with -o";

}  // namespace

BenchReport read_bench_results(const fs::path& file_or_folder) {
  std::error_code unreadable;
  const fs::path file =
      fs::is_directory(file_or_folder, unreadable) ? file_or_folder / kResults : file_or_folder;
  const std::string text = read_text(file);
  return naming(file.string(), [&] { return parse_bench_json(text); });
}

BenchFolder::BenchFolder(fs::path folder) : folder_(std::move(folder)) {
  lock_ = lock_folder(
      folder_, InputError(fmt::format("another ulpine bench is writing to {}", folder_.string()),
                          "give each shard a folder of its own"));
  const AtomicFile shows_that_it_can_be_written(folder_ / kResults);
  if (fs::exists(folder_ / kTable) &&
      !read_text(folder_ / kTable).starts_with(kBenchMarkdownMark)) {
    throw InputError(
        fmt::format("{} is in the way, and ulpine did not write it", (folder_ / kTable).string()),
        kInTheWay);
  }
  if (fs::exists(folder_ / kTable) && seal_of(read_text(folder_ / kTable)) == Seal::broken) {
    throw InputError(fmt::format("{} has been edited", (folder_ / kTable).string()),
                     "move it, or choose another folder with -o");
  }
  if (!fs::exists(folder_ / kResults)) return;
  try {
    earlier_ = read_bench_results(folder_).results;
  } catch (const InputError& error) {
    throw InputError(error.what(), kInTheWay);
  }
}

void BenchFolder::save(BenchReport report) const {
  const std::vector<BenchResult> fresh = report.results;
  for (BenchResult old : earlier_) {
    const auto replaces = [&](const BenchResult& result) {
      if (result.trial.backend != old.trial.backend) return false;
      if (result.model == old.model) return result.name == old.name || old.name == old.model;
      return result.name == old.name && result.case_digest == old.case_digest;
    };
    if (std::ranges::any_of(fresh, replaces)) continue;
    // Many models are called "model".
    const auto takes_name = [&](const BenchResult& result) { return result.same_benchmark(old); };
    if (std::ranges::any_of(fresh, takes_name)) old.name = old.model;
    old.reused = true;
    report.results.push_back(std::move(old));
  }
  write_file(folder_ / kResults, bench_json(report));
  write_file(folder_ / kTable, sealed(bench_markdown(report), "<!-- ", " -->"));
}

}  // namespace ulpine
