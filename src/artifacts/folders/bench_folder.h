#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "process/descriptors.h"
#include "views/bench_report.h"

// These throw InputError naming the file.
namespace ulpine {

// From a file of results, or from a folder that holds one.
BenchReport read_bench_results(const std::filesystem::path& file_or_folder);

// Where `bench` keeps bench.json and bench.md. One process has it at a time.
class BenchFolder {
 public:
  explicit BenchFolder(std::filesystem::path folder);

  std::span<const BenchResult> earlier() const { return earlier_; }

  // Earlier results stay, after the report's, until it has others for the same benchmarks.
  void save(BenchReport report) const;

 private:
  std::filesystem::path folder_;
  Descriptor lock_;
  std::vector<BenchResult> earlier_;
};

}  // namespace ulpine
