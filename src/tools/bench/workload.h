#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/subject.h"
#include "judge/case.h"
#include "judge/runtime.h"
#include "tensor/data.h"
#include "tools/bench/fetch/transfer.h"
#include "tools/bench/suite.h"

namespace ulpine {

// One set of inputs, and what its outputs are held to.
struct DataSet {
  std::string title;  // reads after "on": "generated inputs"
  Sample sample;
  std::vector<Data> inputs;
  // Stored outputs by their place, without those that are ignored. With none, the oracle judges.
  std::map<size_t, Data> expected;
  // Generated beside inputs that the user gave in full, which alone say whether it is `ok`.
  bool only_for_faults = false;
};

// A case, fetched and loaded.
struct Workload {
  SubjectPtr subject;
  bool compiled = false;               // an IREE module: the model has its file, but no nodes
  std::vector<DataSet> sets;           // the first is timed, and all are verified
  bool has_zeros = false;              // for inputs of the first set that were not given
  std::vector<std::string> unreached;  // as Case::unreached
  std::string digest;                  // of the model and the first set

  const DataSet& timed() const { return sets.front(); }
};

// Of a program's file, with its one sample.
using LoadProgram = std::function<Case(const std::filesystem::path&, const BenchCase&, Runtime&)>;

// Unless `verify`, it has one set. Throws InputError, or Unsupported as load_model does.
Workload load_workload(const BenchCase& bench_case, const TransferLimits& limits, bool verify,
                       const LoadProgram& load_program, Runtime& runtime);

}  // namespace ulpine
