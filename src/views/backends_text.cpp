#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "views/printable.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

constexpr size_t kWidth = 100;

std::string joined(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string wrapped(const std::vector<std::string>& words) {
  std::string text;
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty() && line.size() + word.size() >= kWidth) {
      text += std::exchange(line, {}) + "\n";
    }
    line += (line.empty() ? "      " : " ") + printable(word);
  }
  return line.empty() ? text : text + line + "\n";
}

std::string details(const BackendReport& backend, Style style) {
  const std::string name = printable(backend.name);
  if (!backend.installed) {
    return fmt::format("{}  {}\n{}", name, style.paint("not installed", Colour::yellow),
                       printable_lines(backend.problem, "  "));
  }
  const Description& description = backend.description;
  std::string text =
      printable_lines(fmt::format("{}  {} {}", name, description.product, description.version), "");
  for (const OptionInfo& option : description.options) {
    std::string line = fmt::format("{}={}  {}", option.key, option.list ? "A+B" : "A", option.help);
    if (!option.default_value.empty()) line += fmt::format(" (default: {})", option.default_value);
    text += printable_lines(line, "  ") + wrapped(option.choices);
  }
  return text;
}

Row summary_row(const BackendReport& backend) {
  if (!backend.installed) return {backend.name, {"not installed", Colour::yellow}, backend.summary};
  const Description& description = backend.description;
  const auto passes = std::ssize(passes_of(description));
  return {backend.name,
          {description.version.empty() ? "built in" : description.version, Colour::green},
          backend.summary,
          passes > 0 ? grouped(passes) : "",
          joined(choices_of(description, "mode")),
          joined(targets_of(description))};
}

}  // namespace

std::string backends_text(const BackendsReport& report, bool in_full, Style style) {
  std::string text;
  std::vector<Row> rows = {{"backend", "version", "what runs", "passes", "modes", "targets"}};
  for (const BackendReport& backend : report.backends) {
    text += (text.empty() ? "" : "\n") + details(backend, style);
    rows.push_back(summary_row(backend));
  }
  if (!in_full) {
    text = table(std::move(rows), style) + "keys, passes and problems: ulpine backends NAME\n";
  }
  if (!report.setup.empty()) text += fmt::format("to install: {}\n", report.setup);
  return text;
}

}  // namespace ulpine
