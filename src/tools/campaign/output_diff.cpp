#include "tools/campaign/output_diff.h"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "backend/runner.h"
#include "base/files.h"
#include "base/warnings.h"
#include "frontends/onnx/model_family.h"
#include "judge/lineage.h"
#include "tools/mutate/folder.h"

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

// Over all outputs laid end to end. Empty if they differ in size.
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

class Lists {
 public:
  explicit Lists(const std::function<std::filesystem::path(const std::string&)>& place)
      : differences_(place("output_diff.txt")), failures_(place("compile_failures.txt")) {}

  void add(const std::string& line) {
    (line.find("$$$") != std::string::npos ? differences_ : failures_).write(line + "\n");
  }

  void commit() {
    differences_.commit();
    failures_.commit();
  }

 private:
  AtomicFile differences_;
  AtomicFile failures_;
};

}  // namespace

std::string SeedDifferences::line(int64_t id, const Case& mutant, const Observation& seen) {
  if (seen.verdict != Verdict::ok) return fmt::format("{} {}", id, name_of(seen.verdict));
  const std::vector<Data> inputs = inputs_of(mutant, mutant.samples.front());
  const std::scoped_lock lock(mutex_);
  const auto [seed, is_new] = of_seed_.try_emplace(fingerprint(inputs));
  if (is_new)
    seed->second = observe(*mutant.lineage->seed, inputs, mutant.backends.front(), runtime_.pool());
  if (seed->second.verdict != Verdict::ok) return fmt::format("{} seed-failed", id);
  const std::string line = output_diff_line(id, seed->second.outputs, seen.outputs);
  return line.empty() ? fmt::format("{} other-size", id) : line;
}

void SavedMutantLists::add(const std::filesystem::path& file, const Case& test_case,
                           const Observation& seen) {
  const std::optional<int64_t> id = mutant_id(file);
  if (!id || !test_case.lineage) return;
  const std::string line = differences_.line(*id, test_case, seen);
  const std::scoped_lock lock(mutex_);
  folders_.insert(std::filesystem::canonical(file).parent_path());
  lines_[*id] = line;
}

void SavedMutantLists::write(
    const std::function<std::filesystem::path(const std::string&)>& place) const {
  if (folders_.size() > 1) warn("no output_diff.txt, as these mutants are of several folders");
  if (folders_.size() != 1) return;
  Lists lists(place);
  for (const auto& [id, line] : lines_) lists.add(line);
  lists.commit();
}

void write_mutant_lists(Store& store, const std::filesystem::path& folder) {
  if (store.plan().kind != TestKind::mutants) return;
  constexpr int64_t kTestsAtOnce = 10'000;
  Lists lists([&](const std::string& name) { return folder / name; });
  for (auto tests = store.tests_from(0, kTestsAtOnce); !tests.empty();
       tests = store.tests_from(tests.back().number + 1, kTestsAtOnce)) {
    for (const TestRecord& test : tests)
      lists.add(test.note.empty() ? fmt::format("{} {}", test.number + 1, test.outcome)
                                  : test.note);
  }
  lists.commit();
}

}  // namespace ulpine
