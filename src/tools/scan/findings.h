#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scan/formats.h"
#include "scan/hazard.h"

namespace ulpine::scan {

struct Location {
  std::string file;  // relative to Findings::root, if it is below that
  int line = 0;      // 0 if the IR has no lines
  int column = 0;
  std::string function;
  std::string source;  // the line's text; empty if the file cannot be read
};

struct Site {
  Location at;
  std::string from;
  std::string to;                    // the same for arithmetic
  Hazard hazard = Hazard::harmless;  // the gravest
  std::set<Hazard> hazards;
  std::set<std::string> through;  // the library functions and helpers that convert
  std::string reason;
  std::optional<Location> witness;
  int context_start = 0;  // the line of context.front()
  std::vector<std::string> context;
  bool is_new = true;  // not in the baseline
};

struct Kernel {
  Location at;
  std::map<std::string, bool> calls;  // whether each is approximate
};

// From a plugin.
struct PluginRemark {
  Location at;
  std::string pass;
  std::string message;
};

struct Failure {
  std::string file;
  std::string error;
  std::string hint;
};

// What came of one file.
struct UnitResult {
  std::vector<Site> sites;
  std::vector<Kernel> kernels;
  std::vector<PluginRemark> remarks;
  std::optional<Failure> failure;
  std::vector<std::string> warnings;
  std::string plugin_output;
  bool cached = false;
  double clang_seconds = 0;  // of processor time
  double analysis_seconds = 0;
};

struct Findings {
  std::filesystem::path root;
  std::filesystem::path repository;  // the top of the sources' checkout, or else `root`
  std::vector<Site> sites;           // gravest first
  size_t dropped = 0;                // harmless sites
  std::vector<Kernel> kernels;
  std::vector<PluginRemark> remarks;
  std::vector<Failure> failures;
  std::set<std::string> warnings;
  size_t files = 0;
  size_t cached = 0;
  size_t left_out = 0;
  double clang_seconds = 0;
  double analysis_seconds = 0;
  bool has_baseline = false;

  size_t new_sites() const;
};

// One site for each line and pair of formats, however many files and instances have it.
Findings merge(std::vector<UnitResult> results, const std::filesystem::path& root,
               bool keep_harmless);

struct Baseline {
  std::filesystem::path root;
  std::vector<Site> sites;
};

// A site is known by its file, formats and text, so it may move to another line. One that has
// become graver is new.
void compare_with(const Baseline& baseline, Findings& findings);

// What stays the same when its line moves or is laid out anew.
std::string identity_of(const Location& at);

// "f32 to f16: narrowed and widened again"
std::string message_of(const Site& site);
// What happens at its witness.
std::string_view witness_message(Hazard hazard);

}  // namespace ulpine::scan
