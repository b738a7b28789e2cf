#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tools/campaign/attempt.h"
#include "tools/campaign/converter_tests.h"
#include "tools/campaign/signature.h"
#include "tools/reduce/reduce.h"

namespace ulpine {

// Writes a finding's folder, in place of any earlier try at it. Declines a program's wrong result
// that its script does not show, which holds it to eager mode in float64 without ulpine.
using SaveFinding = std::function<bool(const Reduction&, const std::filesystem::path&)>;

struct KnownFindings {
  std::vector<std::filesystem::path> campaigns;  // whose findings are not reduced again
  std::set<std::string> ids;                     // of those findings and others, if they still hold
};

// Tells a new fault from the ones that have been seen, at as little cost as it can.
class Triage {
 public:
  Triage(Store& store, const KnownFindings& known, const Limits& limits, Runtime& runtime,
         SaveFinding save, std::optional<TestedConverter> converter);

  // Sets the record's finding, or its outcome if there is none. From one thread, in the tests'
  // order.
  void examine(Attempt& failed, double seconds);
  // Tells the store what has been learnt, in the transaction that records those tests.
  void record();

  size_t findings() const { return ids_.size(); }

  // Called before each run. It may throw to end the work.
  std::function<void()> before_run;

 private:
  struct Earlier {
    Finding finding;
    std::filesystem::path folder;
  };

  std::optional<Reduction> reduce(const Case& test_case);
  // Its id, unless the failure is not confirmed.
  std::optional<std::string> finding_of(const Attempt& failed, double seconds);
  std::optional<std::string> model_finding_of(const Attempt& failed, double seconds);
  std::optional<std::string> converter_finding_of(const Attempt& failed, double seconds);
  std::optional<std::string> program_finding_of(const Attempt& failed, double seconds);
  // Saves it, unless it is known. False if `save` declines.
  bool add(Finding finding, int64_t test, double seconds,
           const std::function<bool(const std::filesystem::path&)>& save);
  void remember(const Finding& finding);
  void learn(const std::string& signature, const std::string& finding);
  void adopt(const std::string& id, int64_t test, double seconds);

  Store& store_;
  Limits limits_;
  Runtime& runtime_;
  SaveFinding save_;
  std::optional<TestedConverter> converter_;
  decltype(Examiner::is_old) is_old_;  // empty without a baseline
  KnownSignatures signatures_;
  std::set<std::string> ids_;
  std::map<std::string, std::string> first_of_bug_;
  std::map<std::string, Earlier> earlier_;
  std::vector<Finding> unrecorded_findings_;
  KnownSignatures unrecorded_signatures_;
};

}  // namespace ulpine
