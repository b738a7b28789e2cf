#include "tools/bench/made_up_inputs.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "judge/exercise/exercise.h"
#include "judge/trial.h"

namespace ulpine {
namespace {

Data zeros_like(const Data& value) {
  const auto zeros = [](const Tensor& like) { return Tensor::zeros(like.dtype(), like.shape()); };
  Data result = value;
  if (result.tensor) result.tensor = zeros(result.tensor);
  std::ranges::transform(result.items, result.items.begin(), zeros);
  return result;
}

// Then the oracle takes them as the user's, and does not doubt an output for being empty.
void fix_inputs(const Model& model, DataSet& set) {
  for (size_t i = 0; i < set.inputs.size(); ++i) {
    set.sample.given.values[model.graph.inputs[i].name] = set.inputs[i];
  }
}

void fill(const BenchCase& bench_case, const Model& model, DataSet& set) {
  const GivenInputs& given = set.sample.given;
  set.inputs = generate_inputs(model, given, bench_case.verify.judging.seed, set.sample.number);
  if (bench_case.random_inputs) return;
  for (size_t i = 0; i < set.inputs.size(); ++i) {
    if (!given.values.contains(model.graph.inputs[i].name)) {
      set.inputs[i] = zeros_like(set.inputs[i]);
    }
  }
  fix_inputs(model, set);
}

// Zeros that were given hide as much. A single integer stays, as it may be an axis or an offset.
GivenInputs without_zeros(GivenInputs given) {
  std::erase_if(given.values, [](const auto& entry) {
    const Tensor& tensor = entry.second.tensor;
    return tensor && tensor.size() > (is_float(tensor.dtype()) ? 0 : 1) && holds_only(tensor, 0);
  });
  return given;
}

// As many as it takes to put the model to work. Throws InputError if none can be generated.
std::vector<DataSet> generated_sets(const BenchCase& bench_case, const GivenInputs& given,
                                    Runtime& runtime, Workload& workload) {
  Case test_case{workload.subject, {{.given = given}}, {}, bench_case.verify.judging};
  exercise(test_case, runtime);
  workload.unreached = test_case.unreached;
  std::vector<DataSet> sets;
  for (const Sample& sample : test_case.samples) {
    sets.push_back({"generated inputs", sample, inputs_of(test_case, sample)});
    if (sets.size() > 1) fix_inputs(workload.subject->model(), sets.back());
  }
  return sets;
}

// Empty where ulpine cannot make up inputs that suit the model.
std::vector<DataSet> further_sets(const BenchCase& bench_case, const GivenInputs& given,
                                  Runtime& runtime, Workload& workload) {
  if (missing_inputs(workload.subject->model(), given).empty()) return {};
  try {
    std::vector<DataSet> sets = generated_sets(bench_case, given, runtime, workload);
    require_valid(workload.subject->model(), sets.front().inputs, runtime);
    return sets;
  } catch (const InputError&) {
    workload.unreached.clear();
    return {};
  }
}

}  // namespace

bool holds_only(const Tensor& tensor, double value) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double element = tensor.double_at(i);
    if (element != value && !(std::isnan(element) && std::isnan(value))) return false;
  }
  return true;
}

void make_up_inputs(const BenchCase& bench_case, bool verify, Runtime& runtime,
                    Workload& workload) {
  std::vector<DataSet>& sets = workload.sets;
  const GivenInputs given = sets.front().sample.given;
  const bool complete = missing_inputs(workload.subject->model(), given).empty();
  workload.has_zeros = !complete && !bench_case.random_inputs;
  for (DataSet& set : sets) fill(bench_case, workload.subject->model(), set);
  if (!verify || workload.compiled || !sets.front().expected.empty()) return;

  std::vector<DataSet> more;
  if (!complete && bench_case.random_inputs) {
    more = generated_sets(bench_case, given, runtime, workload);
    sets.front() = std::move(more.front());
    more.erase(more.begin());
  } else {
    more = further_sets(bench_case, without_zeros(given), runtime, workload);
    if (more.empty()) more = further_sets(bench_case, given, runtime, workload);
  }
  if (complete) workload.unreached.clear();
  for (DataSet& set : more) {
    set.only_for_faults = complete;
    sets.push_back(std::move(set));
  }
}

}  // namespace ulpine
