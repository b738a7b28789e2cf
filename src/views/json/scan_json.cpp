#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "tools/scan/cache.h"
#include "views/json/document.h"
#include "views/printable.h"
#include "views/scan_report.h"

namespace ulpine::scan {
namespace {

Json location_json(const Location& at) {
  return {{"file", at.file},
          {"line", at.line},
          {"column", at.column},
          {"function", at.function},
          {"source", at.source}};
}

Json site_json(const Site& site, bool has_baseline) {
  Json json = location_json(site.at);
  json["from"] = site.from;
  json["to"] = site.to;
  json["hazard"] = text_of(site.hazard).name;
  json["hazards"] = Json::array();
  for (const Hazard hazard : site.hazards) json["hazards"].push_back(text_of(hazard).name);
  json["message"] = message_of(site);
  json["through"] = site.through;
  json["context"] = {{"line", site.context_start}, {"lines", site.context}};
  json["note"] = nullptr;
  if (site.witness) {
    json["note"] = location_json(*site.witness);
    json["note"]["message"] = witness_message(site.hazard);
  }
  if (has_baseline) json["new"] = site.is_new;
  return json;
}

std::string uri_of(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char byte : path) {
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("/-._~").find(byte) != std::string::npos;
    uri += plain ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Json sarif_text(std::string_view text) { return {{"text", text}}; }

// From the top of the repository, if it is in there.
std::string sarif_path(const std::string& file, const Findings& findings) {
  const std::filesystem::path whole = findings.root / file;
  const std::filesystem::path below = whole.lexically_relative(findings.repository);
  return below.empty() || *below.begin() == ".." ? whole : below;
}

Json sarif_location(const Location& at, const Findings& findings) {
  const std::string path = sarif_path(at.file, findings);
  Json physical;
  physical["artifactLocation"]["uri"] = uri_of(path);
  if (!path.starts_with('/')) physical["artifactLocation"]["uriBaseId"] = "SRCROOT";
  if (at.line > 0) {
    physical["region"]["startLine"] = at.line;
    if (at.column > 0) {
      // Clang counts bytes.
      const std::string before = at.source.substr(0, at.column - 1);
      physical["region"]["startColumn"] = at.column - (before.size() - characters_in(before));
    }
    if (!at.source.empty()) physical["region"]["snippet"] = sarif_text(at.source);
  }
  Json location = {{"physicalLocation", physical}};
  if (!at.function.empty()) location["logicalLocations"][0]["fullyQualifiedName"] = at.function;
  return location;
}

Json sarif_result(std::string_view rule, const char* level, std::string_view message,
                  const Location& at, const Findings& findings) {
  return {{"ruleId", rule},
          {"level", level},
          {"message", sarif_text(message)},
          {"locations", Json::array({sarif_location(at, findings)})}};
}

// Results on lines that read alike are numbered in the order of their file.
class Fingerprints {
 public:
  explicit Fingerprints(const Findings& findings) : findings_(findings) {}

  // `kind` tells apart the results of one line. They must be added in their own order.
  void add(const Location& at, const std::string& kind) {
    alike_[digest_of(Words{sarif_path(at.file, findings_), identity_of(at), kind}).substr(0, 16)]
        .emplace(at.line, count_++);
  }

  void write(Json& results) const {
    for (const auto& [digest, lines] : alike_) {
      for (int number = 0; const auto& [line, index] : lines) {
        results[index]["partialFingerprints"]["ulpineSite/v1"] =
            fmt::format("{}:{}", digest, ++number);
      }
    }
  }

 private:
  const Findings& findings_;
  std::map<std::string, std::multimap<int, size_t>> alike_;
  size_t count_ = 0;
};

Json sarif_results(const Findings& findings) {
  Json results = Json::array();
  Fingerprints fingerprints(findings);
  for (const Site& site : findings.sites) {
    Json result =
        sarif_result(text_of(site.hazard).name, is_grave(site.hazard) ? "warning" : "note",
                     message_of(site), site.at, findings);
    fingerprints.add(site.at, site.from + " " + site.to);
    if (site.witness) {
      result["relatedLocations"][0] = sarif_location(*site.witness, findings);
      result["relatedLocations"][0]["message"] = sarif_text(witness_message(site.hazard));
    }
    if (findings.has_baseline) result["baselineState"] = site.is_new ? "new" : "unchanged";
    results.push_back(std::move(result));
  }
  for (const PluginRemark& remark : findings.remarks) {
    results.push_back(sarif_result(remark.pass, "note", remark.message, remark.at, findings));
    fingerprints.add(remark.at, remark.pass + " " + remark.message);
  }
  fingerprints.write(results);
  return results;
}

}  // namespace

std::string findings_json(const Findings& findings) {
  Json json = {{"root", findings.root.string()}};
  for (const char* key : {"sites", "kernels", "remarks", "failures"}) json[key] = Json::array();
  for (const Site& site : findings.sites) {
    json["sites"].push_back(site_json(site, findings.has_baseline));
  }
  for (const Kernel& kernel : findings.kernels) {
    Json entry = location_json(kernel.at);
    for (const auto& [name, approximate] : kernel.calls) {
      entry["math"].push_back({{"name", name}, {"approximate", approximate}});
    }
    json["kernels"].push_back(std::move(entry));
  }
  for (const PluginRemark& remark : findings.remarks) {
    Json entry = location_json(remark.at);
    entry["pass"] = remark.pass;
    entry["message"] = remark.message;
    json["remarks"].push_back(std::move(entry));
  }
  for (const Failure& failure : findings.failures) {
    json["failures"].push_back(
        {{"file", failure.file}, {"error", failure.error}, {"hint", failure.hint}});
  }
  json["warnings"] = findings.warnings;
  json["summary"] = {{"files", findings.files},
                     {"scanned", findings.files - findings.failures.size()},
                     {"failed", findings.failures.size()},
                     {"cached", findings.cached},
                     {"left_out", findings.left_out},
                     {"sites", findings.sites.size()},
                     {"dropped", findings.dropped},
                     {"clang_seconds", findings.clang_seconds},
                     {"analysis_seconds", findings.analysis_seconds}};
  if (findings.has_baseline) json["summary"]["new"] = findings.new_sites();
  return document("scan", json);
}

std::string findings_sarif(const Findings& findings) {
  Json run;
  run["tool"]["driver"] = {{"name", "ulpine"}, {"version", ulpine_version()}};
  for (const HazardText& hazard : kHazards) {
    run["tool"]["driver"]["rules"].push_back(
        {{"id", hazard.name}, {"shortDescription", sarif_text(hazard.meaning)}});
  }
  run["originalUriBaseIds"]["SRCROOT"]["uri"] = uri_of((findings.repository / "").string());
  run["columnKind"] = "unicodeCodePoints";
  run["invocations"][0]["executionSuccessful"] = findings.failures.empty();
  for (const Failure& failure : findings.failures) {
    run["invocations"][0]["toolExecutionNotifications"].push_back(
        {{"level", "error"},
         {"message", sarif_text(failure.error)},
         {"locations", Json::array({sarif_location({failure.file}, findings)})}});
  }
  run["results"] = sarif_results(findings);
  return indented({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                   {"version", "2.1.0"},
                   {"runs", Json::array({run})}});
}

}  // namespace ulpine::scan
