#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/spec.h"
#include "cli/output.h"
#include "cli/verb.h"
#include "views/junit.h"

// What a CI job wants of check, fuzz, replay and bench.
namespace ulpine {

Option known_option(std::vector<std::filesystem::path>& known);
Option junit_option(OutputFlags& flags);

// Adds --baseline, --known, --junit and --git-bisect. They write to the arguments.
Verb with_gates(Verb verb, std::optional<BackendSpec>& baseline,
                std::vector<std::filesystem::path>& known, OutputFlags& flags);

// Told before parsing, or git would take a mistyped flag for a bad commit.
bool is_for_git_bisect(std::span<const std::string> arguments);

template <typename VerbReport>
void write_junit_if_asked(const OutputFlags& flags, const VerbReport& report) {
  if (!flags.junit.empty()) write_junit(flags.junit, junit_xml(report));
}

}  // namespace ulpine
