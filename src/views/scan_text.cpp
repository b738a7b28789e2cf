#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "views/printable.h"
#include "views/scan_report.h"

namespace ulpine {
namespace {

using scan::Hazard;
using scan::Location;

constexpr size_t kLongestShownName = 100;

std::string heading(const Location& at, std::string_view level, Colour colour, Style style) {
  std::string place = printable(at.file);
  if (at.line > 0) place += fmt::format(":{}", at.line);
  if (at.line > 0 && at.column > 0) place += fmt::format(":{}", at.column);
  return fmt::format("{}: {}", place, style.paint(fmt::format("{}:", level), colour));
}

std::string shown(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

std::string excerpt(const Location& at, Style style) {
  if (at.source.empty()) return "";
  std::string text = fmt::format("{:5} | {}\n", at.line, shown(at.source));
  if (at.column == 0 || at.column > std::ssize(at.source)) return text;
  const size_t width = characters_in(shown(at.source.substr(0, at.column - 1)));
  return text + fmt::format("      | {:{}}{}\n", "", width, style.paint("^", Colour::green));
}

// Without its parameters, which would often fill the screen.
std::string brief_name(std::string_view function) {
  if (function.ends_with(" const")) function.remove_suffix(6);
  int depth = 0;
  for (size_t at = function.size(); function.ends_with(')') && at-- > 0;) {
    depth += (function[at] == ')' ? 1 : 0) - (function[at] == '(' ? 1 : 0);
    if (depth == 0) function = function.substr(0, at);
    if (depth == 0) break;
  }
  if (function.starts_with("void ")) function.remove_prefix(5);
  return shortened(printable(function), kLongestShownName);
}

std::string site_text(const scan::Site& site, Style style) {
  const bool grave = is_grave(site.hazard);
  std::string text = fmt::format(
      "{} {}, in {} [{}]\n{}",
      heading(site.at, grave ? "warning" : "remark", grave ? Colour::yellow : Colour::none, style),
      message_of(site), brief_name(site.at.function), scan::text_of(site.hazard).name,
      excerpt(site.at, style));
  if (grave && site.witness &&
      (site.witness->line != site.at.line || site.witness->file != site.at.file)) {
    text += fmt::format("{} {}\n{}", heading(*site.witness, "note", Colour::none, style),
                        scan::witness_message(site.hazard), excerpt(*site.witness, style));
  }
  return text;
}

std::string kernel_text(const scan::Kernel& kernel, Style style) {
  std::vector<std::string> names;
  names.reserve(kernel.calls.size());
  for (const auto& [name, approximate] : kernel.calls) {
    names.push_back(printable(name) +
                    (approximate ? style.paint(" (approximate)", Colour::yellow) : ""));
  }
  return fmt::format("{} {} calls {} [math]\n", heading(kernel.at, "remark", Colour::none, style),
                     brief_name(kernel.at.function), fmt::join(names, ", "));
}

std::string failure_text(const scan::Failure& failure, Style style) {
  return fmt::format("{} not scanned\n{}{}", heading({failure.file}, "error", Colour::red, style),
                     printable_lines(failure.error, "  "),
                     failure.hint.empty() ? "" : fmt::format("  hint: {}\n", failure.hint));
}

std::string summary(const scan::Findings& findings, bool with_math) {
  std::vector<std::string> counts;
  for (size_t i = 0; i < scan::kHazards.size(); ++i) {
    const auto count = std::ranges::count(findings.sites, Hazard(i), &scan::Site::hazard);
    if (count > 0) counts.push_back(fmt::format("{} {}", grouped(count), scan::kHazards[i].name));
  }
  std::string text = counted(std::ssize(findings.sites), "site");
  if (!counts.empty()) text += fmt::format(": {}", fmt::join(counts, ", "));
  if (findings.has_baseline) text += fmt::format("; {} new", grouped(findings.new_sites()));
  if (findings.dropped > 0) {
    text += fmt::format("; {} more cannot matter (--all)", grouped(findings.dropped));
  }
  const auto rough = std::ranges::count_if(findings.kernels, [](const scan::Kernel& kernel) {
    return std::ranges::any_of(kernel.calls, [](const auto& call) { return call.second; });
  });
  if (!findings.kernels.empty()) {
    text += fmt::format("\n{} with math functions, {} with approximate ones{}",
                        counted(std::ssize(findings.kernels), "kernel"), grouped(rough),
                        with_math ? "" : " (--math)");
  }
  const size_t scanned = findings.files - findings.failures.size();
  text += fmt::format("\nscanned {} of {} ({}%)", grouped(scanned), counted(findings.files, "file"),
                      100 * scanned / findings.files);
  if (findings.left_out > 0) text += fmt::format("; {} left out", grouped(findings.left_out));
  return text + "\n";
}

}  // namespace

std::string scan_text(const scan::Findings& findings, bool with_math, Style style) {
  std::string text;
  for (const scan::Site& site : findings.sites) {
    if (site.is_new) text += site_text(site, style);
  }
  if (with_math) {
    for (const scan::Kernel& kernel : findings.kernels) text += kernel_text(kernel, style);
  }
  for (const scan::PluginRemark& remark : findings.remarks) {
    text +=
        fmt::format("{} {} [{}]\n{}", heading(remark.at, "remark", Colour::none, style),
                    printable(remark.message), printable(remark.pass), excerpt(remark.at, style));
  }
  for (const scan::Failure& failure : findings.failures) text += failure_text(failure, style);
  return text + summary(findings, with_math);
}

}  // namespace ulpine
