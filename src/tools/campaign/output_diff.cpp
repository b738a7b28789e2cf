#include "tools/campaign/output_diff.h"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "base/files.h"

namespace ulpine {
namespace {

std::vector<double> flattened(std::span<const Data> outputs) {
  std::vector<double> all;
  const auto add = [&](const Tensor& tensor) {
    const std::vector<double> values = tensor.to_doubles();
    all.insert(all.end(), values.begin(), values.end());
  };
  for (const Data& output : outputs) {
    if (output.tensor) add(output.tensor);
    for (const Tensor& item : output.items) add(item);
  }
  return all;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
}

}  // namespace

std::string output_diff_line(int64_t mutant, std::span<const Data> of_seed,
                             std::span<const Data> of_mutant) {
  const std::vector<double> seed = flattened(of_seed);
  const std::vector<double> got = flattened(of_mutant);
  if (seed.empty() || seed.size() != got.size()) return {};
  std::string line = fmt::to_string(mutant);
  for (const bool relative : {false, true}) {
    double largest = 0;
    size_t where = 0;
    for (size_t i = 0; i < seed.size(); ++i) {
      const double scale = relative && std::isfinite(seed[i]) ? std::abs(seed[i]) + 1e-9 : 1;
      if (const double apart = distance(seed[i], got[i]) / scale; apart > largest) {
        largest = apart;
        where = i;
      }
    }
    line += fmt::format("$$${}$$${}$$${}$$${}", largest, where, seed[where], got[where]);
  }
  return line;
}

void write_mutant_lists(Store& store, const std::filesystem::path& folder) {
  if (store.plan().kind != TestKind::mutants) return;
  constexpr int64_t kTestsAtOnce = 10'000;
  AtomicFile differences(folder / "output_diff.txt");
  AtomicFile failures(folder / "compile_failures.txt");
  for (auto tests = store.tests_from(0, kTestsAtOnce); !tests.empty();
       tests = store.tests_from(tests.back().number + 1, kTestsAtOnce)) {
    for (const TestRecord& test : tests) {
      if (test.note.empty()) {
        failures.write(fmt::format("{} {}\n", test.number + 1, test.outcome));
      } else {
        differences.write(test.note + "\n");
      }
    }
  }
  differences.commit();
  failures.commit();
}

}  // namespace ulpine
