#include "tools/campaign/store/store.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFile = "campaign.db";
constexpr int64_t kApplication = 0x756c7069;  // "ulpi"
constexpr int64_t kFormat = 1;

constexpr std::array kSchema = {
    "PRAGMA application_id = 0x756c7069",
    "PRAGMA user_version = 1",
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE clock (seconds REAL NOT NULL, backend_seconds REAL NOT NULL)",
    "INSERT INTO clock VALUES (0, 0)",
    "CREATE TABLE tests (number INTEGER PRIMARY KEY, parent INTEGER NOT NULL, backend TEXT NOT "
    "NULL,"
    " outcome TEXT NOT NULL, checksum INTEGER NOT NULL, finding TEXT NOT NULL, note TEXT NOT NULL,"
    " kept INTEGER NOT NULL)",
    "CREATE INDEX kept_tests ON tests (number) WHERE kept",
    "CREATE INDEX failed_tests ON tests (finding) WHERE finding != ''",
    "CREATE TABLE features (feature INTEGER PRIMARY KEY)",
    "CREATE TABLE findings (id TEXT PRIMARY KEY, verdict TEXT NOT NULL, backend TEXT NOT NULL,"
    " ops TEXT NOT NULL, passes TEXT NOT NULL, summary TEXT NOT NULL, test INTEGER NOT NULL,"
    " seconds REAL NOT NULL)",
    "CREATE TABLE signs (sign TEXT PRIMARY KEY, finding TEXT NOT NULL)"};

// These are made with their first row, and so a store of this format need not have them.
constexpr const char* kMakeDiagnoses =
    "CREATE TABLE IF NOT EXISTS diagnoses (finding TEXT PRIMARY KEY, bug TEXT NOT NULL,"
    " class TEXT NOT NULL, title TEXT NOT NULL)";

constexpr std::array kMakeCoverage = {
    "CREATE TABLE IF NOT EXISTS parts (part TEXT PRIMARY KEY, size INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS reached (part TEXT, place INTEGER, PRIMARY KEY (part, place))"
    " WITHOUT ROWID"};

bool has_table(Database& database, const char* name) {
  return !database.run("SELECT 1 FROM sqlite_schema WHERE name = ?", {name}).empty();
}

std::map<std::string, Diagnosis> diagnoses_in(Database& database) {
  std::map<std::string, Diagnosis> diagnoses;
  if (!has_table(database, "diagnoses")) return {};
  for (const auto& record : database.run("SELECT finding, bug, class, title FROM diagnoses")) {
    const auto text = [&](size_t column) { return database.get<std::string>(record, column); };
    const auto* kind = std::ranges::find(kBugClassNames, text(2));
    if (kind == kBugClassNames.end()) database.fail("a finding's class is not known");
    diagnoses[text(0)] = {text(1), static_cast<BugClass>(kind - kBugClassNames.begin()), text(3)};
  }
  return diagnoses;
}

Diagnosis plain_diagnosis(const Finding& finding) {
  return {
      finding.id, finding.verdict == name_of(Verdict::wrong) ? BugClass::silent : BugClass::loud,
      fmt::format("{}{}{}", fmt::join(finding.ops, ", "),
                  finding.passes.empty() ? "" : ", through ", fmt::join(finding.passes, " and "))};
}

fs::path existing_file(const fs::path& folder) {
  if (!Store::exists_in(folder)) refuse("{} is no campaign: it has no {}", folder.string(), kFile);
  return folder / kFile;
}

std::string lines(const std::vector<std::string>& items) {
  return fmt::to_string(fmt::join(items, "\n"));
}

}  // namespace

bool Store::exists_in(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / kFile, unreadable);
}

Store::Store(const fs::path& folder) : folder_(folder), database_(existing_file(folder), false) {
  require_format();
}

Store::Store(const fs::path& folder, const PlanText& settings)
    : folder_(folder), database_(folder / kFile, true) {
  if (database_.run("SELECT 1 FROM sqlite_schema LIMIT 1").empty()) {
    database_.atomically([&] {
      for (const char* statement : kSchema) database_.run(statement);
      for (const auto& [key, value] : settings) {
        database_.run("INSERT INTO settings VALUES (?, ?)", {key, value});
      }
    });
  }
  require_format();
}

void Store::require_format() {
  const auto number = [&](const char* sql) {
    return database_.get<int64_t>(database_.run(sql).at(0), 0);
  };
  if (number("PRAGMA application_id") != kApplication) database_.fail("it is not ulpine's");
  if (const int64_t format = number("PRAGMA user_version"); format != kFormat) {
    database_.fail(
        fmt::format("it has format {}, and this ulpine reads format {}", format, kFormat));
  }
}

PlanText Store::settings() {
  PlanText text;
  for (const auto& record : database_.run("SELECT key, value FROM settings")) {
    text[database_.get<std::string>(record, 0)] = database_.get<std::string>(record, 1);
  }
  return text;
}

CampaignPlan Store::plan() {
  const PlanText text = settings();
  return naming((folder_ / kFile).string(), [&] { return plan_from(text); });
}

bool Store::holds_users_values() {
  PlanText text = settings();
  return text.contains("from") || !text["corpus"].empty();
}

Totals Store::totals() {
  Totals totals;
  for (const auto& record : database_.run("SELECT seconds, backend_seconds FROM clock")) {
    totals.seconds = database_.get<double>(record, 0);
    totals.backend_seconds = database_.get<double>(record, 1);
  }
  for (const auto& record : database_.run("SELECT outcome, count(*) FROM tests GROUP BY outcome")) {
    totals.tests += totals.outcomes[database_.get<std::string>(record, 0)] =
        database_.get<int64_t>(record, 1);
  }
  return totals;
}

void Store::set_seconds(double seconds, double backend_seconds) {
  database_.run("UPDATE clock SET seconds = ?, backend_seconds = ?", {seconds, backend_seconds});
}

void Store::add(const TestRecord& test) {
  database_.run("INSERT INTO tests VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                {test.number, test.parent, test.backend, test.outcome, test.checksum, test.finding,
                 test.note, int64_t{test.kept ? 1 : 0}});
}

std::vector<TestRecord> Store::tests_in(const std::vector<Database::Record>& records) {
  std::vector<TestRecord> tests;
  tests.reserve(records.size());
  for (const Database::Record& record : records) {
    const auto number = [&](size_t column) { return database_.get<int64_t>(record, column); };
    const auto text = [&](size_t column) { return database_.get<std::string>(record, column); };
    tests.push_back(
        {number(0), number(1), text(2), text(3), number(4), text(5), text(6), number(7) != 0});
    if (number(0) < 0 || number(1) >= number(0)) database_.fail("its tests are out of order");
  }
  return tests;
}

std::vector<TestRecord> Store::tests_from(int64_t number, int64_t count) {
  return tests_in(database_.run("SELECT * FROM tests WHERE number >= ? ORDER BY number LIMIT ?",
                                {number, count}));
}

std::optional<TestRecord> Store::test(int64_t number) {
  const std::vector<TestRecord> tests = tests_from(number, 1);
  return tests.empty() || tests[0].number != number ? std::nullopt : std::optional(tests[0]);
}

std::vector<int64_t> Store::kept_before(int64_t number, int64_t count) {
  std::vector<int64_t> numbers;
  for (const auto& record : database_.run(
           "SELECT number FROM tests WHERE kept AND number < ? ORDER BY number DESC LIMIT ?",
           {number, count})) {
    numbers.push_back(database_.get<int64_t>(record, 0));
  }
  std::ranges::reverse(numbers);
  return numbers;
}

std::vector<int64_t> Store::tests_with(std::string_view outcome) {
  std::vector<int64_t> numbers;
  for (const auto& record : database_.run(
           "SELECT number FROM tests WHERE outcome = ? ORDER BY number", {std::string(outcome)})) {
    numbers.push_back(database_.get<int64_t>(record, 0));
  }
  return numbers;
}

bool Store::add_feature(uint64_t feature) {
  return !database_
              .run("INSERT OR IGNORE INTO features VALUES (?) RETURNING 1",
                   {static_cast<int64_t>(feature)})
              .empty();
}

bool Store::add(const PartCoverage& part) {
  for (const char* statement : kMakeCoverage) database_.run(statement);
  database_.run("INSERT OR IGNORE INTO parts VALUES (?, ?)", {part.name, part.size});
  bool is_new = false;
  for (const int64_t place : part.reached) {
    is_new |=
        !database_
             .run("INSERT OR IGNORE INTO reached VALUES (?, ?) RETURNING 1", {part.name, place})
             .empty();
  }
  return is_new;
}

std::vector<PartCoverage> Store::coverage() {
  std::vector<PartCoverage> parts;
  if (!has_table(database_, "reached")) return parts;
  for (const auto& record : database_.run("SELECT part, size FROM parts ORDER BY part")) {
    PartCoverage part{database_.get<std::string>(record, 0), database_.get<int64_t>(record, 1)};
    for (const auto& row : database_.run("SELECT place FROM reached WHERE part = ?", {part.name}))
      part.reached.push_back(database_.get<int64_t>(row, 0));
    parts.push_back(std::move(part));
  }
  return parts;
}

void Store::add(const Finding& finding) {
  database_.run("INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                {finding.id, finding.verdict, finding.backend, lines(finding.ops),
                 lines(finding.passes), finding.summary, finding.test, finding.seconds});
  const auto& [bug, kind, title] = finding.diagnosis;
  if (bug.empty()) return;
  database_.run(kMakeDiagnoses);
  database_.run("INSERT OR IGNORE INTO diagnoses VALUES (?, ?, ?, ?)",
                {finding.id, bug, std::string(name_of(kind)), title});
}

std::vector<Finding> Store::findings() {
  const std::map<std::string, Diagnosis> diagnoses = diagnoses_in(database_);
  std::vector<Finding> findings;
  for (const auto& record :
       database_.run("SELECT *, (SELECT count(*) FROM tests WHERE finding = id AND finding != '')"
                     " FROM findings ORDER BY test, id")) {
    const auto text = [&](size_t column) { return database_.get<std::string>(record, column); };
    findings.push_back({text(0), text(1), text(2), split_list(text(3), "\n"),
                        split_list(text(4), "\n"), text(5), database_.get<int64_t>(record, 6),
                        database_.get<double>(record, 7), database_.get<int64_t>(record, 8)});
    // It becomes part of a path.
    const std::string& id = findings.back().id;
    if (id.empty() || !std::ranges::all_of(id, [](unsigned char c) { return std::isxdigit(c); })) {
      database_.fail("a finding's id is not hexadecimal");
    }
    findings.back().diagnosis =
        diagnoses.contains(id) ? diagnoses.at(id) : plain_diagnosis(findings.back());
  }
  return findings;
}

void Store::add_signature(const std::string& signature, const std::string& finding) {
  database_.run("INSERT OR IGNORE INTO signs VALUES (?, ?)", {signature, finding});
}

std::map<std::string, std::string> Store::signatures() {
  std::map<std::string, std::string> signatures;
  for (const auto& record : database_.run("SELECT sign, finding FROM signs")) {
    signatures[database_.get<std::string>(record, 0)] = database_.get<std::string>(record, 1);
  }
  return signatures;
}

}  // namespace ulpine
