#include "views/junit.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

// Of text that is already printable.
std::string escaped(std::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string attribute(std::string_view text) { return escaped(printable(text)); }

class Suite {
 public:
  void add(const Group& group) {
    const BackendTrial& trial = group.worst();
    const std::string_view verdict = name_of(trial.verdict());
    const std::string message = attribute(
        fmt::format("{}{}: {}", verdict, trial.known ? " (known)" : "", trial_summary(trial)));
    const std::string details =
        escaped(printable(fmt::format("{}, sample {}", backend_title(trial), trial.sample)) + "\n" +
                trial_details(trial) + printable_lines(trial.hint, "hint: "));

    std::string body = fmt::format("<system-out>{}</system-out>", details);
    if (is_finding(trial.verdict()) && !trial.known) {
      ++failures_;
      body =
          fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", verdict, message, details);
    } else if (trial.verdict() != Verdict::ok) {
      ++skipped_;
      body = fmt::format(R"(<skipped message="{}"/>{})", message, body);
    }
    add_case(trial.backend, group.model->model, body);
  }

  void add(const std::string& model, const Refusal& refusal) {
    ++errors_;
    add_case("input", model,
             fmt::format(R"(<error type="refused" message="{}"/>)", attribute(refusal.message)));
  }

  std::string xml() const {
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="ulpine check" tests="{}" failures="{}" errors="{}" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                       tests_, failures_, errors_, skipped_, cases_);
  }

 private:
  void add_case(std::string_view group, std::string_view name, std::string_view body) {
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n",
                          attribute(group), attribute(name), body);
  }

  std::string cases_;
  int tests_ = 0;
  int failures_ = 0;
  int errors_ = 0;
  int skipped_ = 0;
};

}  // namespace

std::string junit_xml(const Report& report) {
  Suite suite;
  for (const Group& group : groups_of(report)) suite.add(group);
  for (const ModelReport& model : report.models) {
    if (model.refusal) suite.add(model.model, *model.refusal);
  }
  return suite.xml();
}

}  // namespace ulpine
