#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "judge/result.h"
#include "tools/campaign/making/test_maker.h"

namespace ulpine {

struct Replayed {
  std::string id;   // of a finding, or a test's number
  std::string was;  // the recorded outcome; empty if there is none
  BackendTrial trial;
  std::vector<std::string> ops;  // of a finding, as are its culprits
  std::vector<std::string> passes;
  Diagnosis diagnosis;

  bool was_failure() const;
  bool fixed() const {
    return trial.baseline ? trial.change == Change::fixed
                          : was_failure() && trial.verdict() == Verdict::ok;
  }
};

// What the command line says of the backend, or of the converter.
struct ReplayTarget {
  std::optional<BackendSpec> asked;
  bool trusts_all = false;
  std::optional<std::string> through;  // the converter, for a campaign that tested one
  std::optional<BackendSpec> baseline;

  Trust trust() const;
};

// The spec to replay on. Another build of the same backend keeps the recorded levels and passes.
BackendSpec replay_spec(const BackendSpec& recorded, const std::optional<BackendSpec>& asked);

// What the campaign that a folder lies in knows of it.
std::optional<Finding> recorded_finding(const std::filesystem::path& folder);
Replayed replay_folder(const std::filesystem::path& folder, const ReplayTarget& target,
                       Runtime& runtime);
// Whether the folder is still there to be replayed.
bool has_folder(const Store& store, const Finding& finding);
// Leaves out those whose folders are gone.
std::vector<Replayed> replay_findings(Store& store, const ReplayTarget& target, Runtime& runtime);

// The recorded test, with any backend. Throws InputError if this release makes another test.
Case rebuild_test(const TestRecord& record, const TestMaker::Recipe& recipe,
                  const TestMaker& maker);

// Hands over the tests that were judged, some at a time.
void for_valid_tests(Store& store, const std::function<void(std::span<const TestRecord>)>& take);

// Hands over each result, in order.
void replay_tests(std::span<const TestRecord> records, TestMaker& maker, const ReplayTarget& target,
                  Runtime& runtime, const std::function<void(Replayed)>& take);

}  // namespace ulpine
