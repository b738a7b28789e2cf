#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/campaign/store/database.h"
#include "tools/campaign/store/diagnosis.h"
#include "tools/campaign/store/plan.h"

namespace ulpine {

struct TestRecord {
  int64_t number = 0;
  int64_t parent = -1;  // the test that it varies, if any
  std::string backend;
  std::string outcome;   // a verdict, or "invalid", "disallowed", "unconfirmed", "old" or "fixed"
  int64_t checksum = 0;  // of the model and its inputs
  std::string finding;   // the id of the one that it shows
  std::string note;      // a line of output_diff.txt, or "programs", "blocks" or "fused"
  bool kept = false;     // it made a pass do something new

  bool is_program() const { return note == name_of(TestKind::programs); }
};

struct Finding {
  std::string id;  // the same for the same fault in any campaign
  std::string verdict;
  std::string backend;
  std::vector<std::string> ops;
  std::vector<std::string> passes;
  std::string summary;
  int64_t test = 0;     // the first to show it
  double seconds = 0;   // into the campaign
  int64_t hits = 0;     // the tests that show it; counted, not stored
  Diagnosis diagnosis;  // one that is stored without is a bug of its own

  std::string path() const { return "findings/" + id; }
};

// Of a pass or a file of the compiler, in blocks or lines.
struct PartCoverage {
  std::string name;
  int64_t size = 0;
  std::vector<int64_t> reached;
};

struct Totals {
  int64_t tests = 0;
  double seconds = 0;
  double backend_seconds = 0;
  std::map<std::string, int64_t> outcomes;
};

// A campaign's folder: campaign.db, and a folder for each finding. Throws InputError.
class Store {
 public:
  static bool exists_in(const std::filesystem::path& folder);

  explicit Store(const std::filesystem::path& folder);
  // Opens the one that is there, or else begins one with these settings.
  Store(const std::filesystem::path& folder, const PlanText& settings);

  const std::filesystem::path& folder() const { return folder_; }
  Database& database() { return database_; }

  PlanText settings();
  CampaignPlan plan();
  // Whether its tests are made from models of the user's.
  bool holds_users_values();
  Totals totals();
  void set_seconds(double seconds, double backend_seconds);

  void add(const TestRecord& test);
  std::optional<TestRecord> test(int64_t number);
  // Up to `count` of those from that number on, in order.
  std::vector<TestRecord> tests_from(int64_t number, int64_t count);
  // The latest that were kept before that number, oldest first.
  std::vector<int64_t> kept_before(int64_t number, int64_t count);
  std::vector<int64_t> tests_with(std::string_view outcome);
  // Whether it is new.
  bool add_feature(uint64_t feature);

  // Whether it has reached anything new.
  bool add(const PartCoverage& part);
  std::vector<PartCoverage> coverage();

  // One with the same id stays.
  void add(const Finding& finding);
  std::vector<Finding> findings();

  // A signature is what a failure looks like before it is reduced.
  void add_signature(const std::string& signature, const std::string& finding);
  std::map<std::string, std::string> signatures();

 private:
  void require_format();
  std::vector<TestRecord> tests_in(const std::vector<Database::Record>& records);

  std::filesystem::path folder_;
  Database database_;
};

}  // namespace ulpine
