#pragma once

#include <optional>
#include <string>

#include "judge/environment.h"
#include "tools/compare/compare.h"
#include "views/layout.h"

namespace ulpine {

struct CompareReport {
  Environment environment;
  std::string a;  // as the user named them
  std::string b;
  std::optional<diff::MaxError> max_error;
  bool all = false;
  diff::Comparison result;
  std::string last_output;  // of a converter that failed
};

std::string compare_text(const CompareReport& report, Style style);
std::string compare_json(const CompareReport& report);

// A phrase for an XML attribute. Not yet printable.
std::string output_summary(const diff::OutputLoss& output);
// Indented, printable lines on the differences, and on why nothing was compared.
std::string compare_findings(const CompareReport& report);

}  // namespace ulpine
