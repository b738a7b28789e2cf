#include "views/trial_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "backend/gist.h"
#include "backend/platform_names.h"
#include "base/text.h"
#include "views/layout.h"
#include "views/printable.h"

namespace ulpine {
namespace {

constexpr size_t kShownOutputs = 6;
constexpr size_t kShownNodes = 3;
constexpr size_t kShownLines = 12;
constexpr size_t kLineLength = 600;

std::string share(int64_t part, int64_t whole) {
  if (part == whole) return "100%";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.01 ? "under 0.01%" : fmt::format("{:.3g}%", std::min(percent, 99.9));
}

std::string part_of(int64_t part, int64_t whole) {
  return fmt::format("{} of {}", grouped(part), counted(whole, "element"));
}

std::string first_few(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kShownNodes);
  const std::string list = fmt::format("{}", fmt::join(std::span(names).first(shown), ", "));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, names.size() - shown);
}

// Both values, with enough digits to show how they differ.
std::pair<std::string, std::string> told_apart(const WorstElement& worst) {
  if (!worst.got_text.empty()) return {worst.got_text, worst.expected_text};
  const double closeness = std::abs(worst.expected / (worst.got - worst.expected));
  const double needed = std::isfinite(closeness) ? std::log10(1 + closeness) + 3 : 0;
  for (int digits = static_cast<int>(std::clamp(needed, 4.0, 17.0));; ++digits) {
    std::pair both(fmt::format("{:.{}g}", worst.got, digits),
                   fmt::format("{:.{}g}", worst.expected, digits));
    if (both.first != both.second || digits == 17) return both;
  }
}

std::string worst_line(const WorstElement& worst, const BackendTrial& trial) {
  const auto [got, expected] = told_apart(worst);
  std::string line = fmt::format("worst at {}: got {}, {} {}", describe(worst.index), got,
                                 trial.truth == kReference ? "exact" : trial.truth, expected);
  if (worst.band > 0 && std::isfinite(worst.band)) {
    line += fmt::format(", {} ±{:.2g}",
                        trial.tolerance ? "the tolerance allows" : "rounding explains", worst.band);
  }
  return line;
}

bool has_finite_answers(const OutputJudgement& output) {
  return std::max(output.undecided, output.nan + output.infinite) < output.elements;
}

std::string sensitivity(const OutputJudgement& output) {
  if (output.detectable == 0) return "would have seen any error";
  const double relative = output.detectable_relative;
  const bool has_scale = relative > 0 && std::isfinite(relative);
  return fmt::format("would have seen a typical element off by {:.2g}{}", output.detectable,
                     has_scale ? fmt::format(" (relative {:.2g})", relative) : "");
}

std::string headline(const OutputJudgement& output, const BackendTrial& trial) {
  if (!output.problem.empty()) return output.problem;
  if (output.wrong > 0) return part_of(output.wrong, output.elements) + " wrong";
  if (output.pattern) return pattern_text(*output.pattern);
  if (output.overflowed > 0 && output.singular == output.overflowed) {
    return part_of(output.singular, output.elements) + " not finite, although the answer is";
  }
  if (output.spoiled > 0 && output.spoiled == output.overflowed) {
    return part_of(output.spoiled, output.elements) + " spoiled by an overflow on the way";
  }
  if (output.overflowed > 0) return part_of(output.overflowed, output.elements) + " overflowed";
  if (output.elements == 0) {
    return output.verdict == Verdict::ok ? "empty, as it should be"
                                         : "empty on the generated inputs, so nothing was tested";
  }
  if (output.undecided == output.elements) return "no element could be decided";
  if (output.nan + output.infinite == output.elements) return "NaN or infinite, as it should be";
  const std::string error = fmt::format("largest error {:.2g}", output.max_abs_error);
  if (trial.tolerance) return error + ", within the tolerance";
  return fmt::format("{}, {} undecided", error,
                     output.undecided == 0 ? "none" : share(output.undecided, output.elements));
}

std::string output_lines(const OutputJudgement& output, const BackendTrial& trial) {
  std::string text = printable_lines(
      fmt::format("{}  {}  {}", printable(output.name), output.type, headline(output, trial)),
      "  ");
  const auto add = [&](const std::string& line) { text += "     " + printable(line) + "\n"; };
  if (is_finding(output.verdict)) {
    if (output.worst && output.wrong > 0) add(worst_line(*output.worst, trial));
  } else if (!trial.tolerance && has_finite_answers(output)) {
    // From inside, the last segment may be a mere copy.
    if (output.detectable != 0 || !trial.judgement.inside) add(sensitivity(output));
  }
  for (const auto& [reason, elements] : output.undecided_reasons) {
    add(fmt::format("{} undecided, because {}", part_of(elements, output.elements), reason));
  }
  if (output.verdict != Verdict::ok && !output.doubt_node.empty())
    add("the doubt begins at " + output.doubt_node);
  if (output.verdict == Verdict::inconclusive && output.accuracy &&
      output.accuracy->rms_error > 0) {
    add(fmt::format("against the truth: RMS error {:.2g}, SQNR {:.3g} dB",
                    output.accuracy->rms_error, output.accuracy->sqnr_db));
  }
  return text;
}

std::vector<const OutputJudgement*> gravest_first(const BackendTrial& trial) {
  std::vector<const OutputJudgement*> outputs;
  outputs.reserve(trial.judgement.outputs.size());
  for (const OutputJudgement& output : trial.judgement.outputs) outputs.push_back(&output);
  std::ranges::stable_sort(outputs, std::greater(), [](const OutputJudgement* output) {
    return std::pair(output->verdict, output->undecided > 0);
  });
  return outputs;
}

OutputJudgement sum_of(std::span<const OutputJudgement* const> outputs) {
  OutputJudgement total;
  for (const OutputJudgement* output : outputs) {
    total.elements += output->elements;
    total.undecided += output->undecided;
    total.nan += output->nan;
    total.infinite += output->infinite;
    total.max_abs_error = std::max(total.max_abs_error, output->max_abs_error);
    total.detectable = std::max(total.detectable, output->detectable);
  }
  return total;
}

// Takes out each family of many ok outputs, such as "present.0.key" and so on, for one line.
std::string family_lines(std::vector<const OutputJudgement*>& outputs, const BackendTrial& trial) {
  std::map<std::string, std::vector<const OutputJudgement*>> families;
  for (const OutputJudgement* output : outputs) {
    const size_t number = output->name.find_first_of("0123456789");
    if (output->verdict == Verdict::ok && number != std::string::npos)
      families[output->name.substr(0, number)].push_back(output);
  }
  std::string text;
  std::set<const OutputJudgement*> summed;
  for (const auto& [stem, members] : families) {
    if (members.size() <= kShownOutputs) continue;
    text += fmt::format("  {}*{}  {} ok  {}\n", printable(stem), stem.ends_with('[') ? "]" : "",
                        counted(std::ssize(members), "output"), headline(sum_of(members), trial));
    summed.insert(members.begin(), members.end());
  }
  std::erase_if(outputs, [&](const OutputJudgement* output) { return summed.contains(output); });
  return text;
}

std::string all_output_lines(const BackendTrial& trial) {
  auto outputs = gravest_first(trial);
  const std::string families = family_lines(outputs, trial);
  const size_t shown = std::min(outputs.size(), kShownOutputs);
  std::string text;
  for (size_t i = 0; i < shown; ++i) text += output_lines(*outputs[i], trial);
  if (shown < outputs.size()) {
    const auto rest = std::span(outputs).subspan(shown);
    text += fmt::format("  and {}, {} of them ok (--json has all)\n",
                        counted(std::ssize(rest), "more output"),
                        std::ranges::count(rest, Verdict::ok, &OutputJudgement::verdict));
  }
  return text + families;
}

std::string inside_lines(const BackendTrial& trial) {
  const std::optional<Inside>& inside = trial.judgement.inside;
  if (!inside) return {};
  if (!inside->faithful && !inside->first_wrong) {
    if (trial.verdict() == Verdict::wrong) return {};  // the outputs have shown it
    return "  not seen from inside: showing inner values changed the outputs, or failed\n";
  }
  const std::string values = counted(inside->values, "inner value");
  if (const std::optional<FirstWrong>& first = inside->first_wrong) {
    const auto others = std::ssize(first->segment) - 1;
    return fmt::format(
               "  first wrong of {}: node {}, {} ({}){}\n", values, first->index,
               printable(first->node), printable(first->op),
               others > 0 ? fmt::format(", with {} before it", counted(others, "node")) : "") +
           output_lines(first->value, trial);
  }
  if (inside->detectable_relative == 0)
    return fmt::format("  from inside: none of {} is wrong\n", values);
  return fmt::format(
      "  from inside: none of {} is wrong; would have seen a relative {:.2g} in a typical one\n",
      values, inside->detectable_relative);
}

// Only where it is not plainly the processor, in the model's own types.
std::vector<std::string> placement_facts(const BackendTrial& trial) {
  const bool says_precision = !trial.precision.empty() &&
                              (trial.precision != "f32" || mentions(trial.backend, {"precision="}));
  std::vector<std::string> facts;
  const bool chosen = mentions(trial.backend, {"provider=", "device="});
  if ((trial.platform != Platform::cpu || chosen) && !trial.device.empty())
    facts.push_back("ran on " + trial.device);
  if (says_precision) facts.push_back("computed float32 in " + trial.precision);
  return facts;
}

std::string placement_line(const BackendTrial& trial) {
  std::vector<std::string> facts = placement_facts(trial);
  if (trial.platform != Platform::cpu)
    facts.push_back(fmt::format("held to the accuracy of {}", name_of(trial.platform)));
  return facts.empty() ? ""
                       : fmt::format("  {}\n", printable(fmt::to_string(fmt::join(facts, "; "))));
}

enum class Keep : uint8_t { first, last };

std::string few_lines(std::string_view text, Keep keep, std::string_view indent) {
  const std::string clean = printable_lines(text, "");
  std::vector<std::string> lines;
  for (const std::string_view line : split_on(clean, '\n')) {
    if (line.empty()) continue;
    lines.push_back(fmt::format("{}{}\n", indent,
                                line.size() > kLineLength ? shortened(line, kLineLength) : line));
  }
  const size_t shown = std::min(lines.size(), kShownLines);
  const std::span all(lines);
  return fmt::format("{}", fmt::join(keep == Keep::first ? all.first(shown) : all.last(shown), ""));
}

}  // namespace

std::string pattern_text(const Pattern& pattern) {
  std::string where = pattern.axis < 0
                          ? "as a whole it"
                          : fmt::format("index {} of axis {}", pattern.index, pattern.axis);
  if (pattern.item >= 0) where = fmt::format("in item {}, {}", pattern.item, where);
  const double size = std::abs(pattern.found);
  switch (pattern.kind) {
    case Pattern::Kind::gain:
      return fmt::format("{} is {:.{}g}% too {}; rounding explains {:.2g}%", where, 100 * size,
                         size < 0.99 ? 2 : 4, pattern.found > 0 ? "large" : "small",
                         100 * pattern.allowed);
    case Pattern::Kind::mean:
      return fmt::format("{} is too {} by {:.2g} on average; rounding explains {:.2g}", where,
                         pattern.found > 0 ? "high" : "low", size, pattern.allowed);
    default: return fmt::format("{} errs {:.2g} times as much as rounding can", where, size);
  }
}

std::string next_line(std::string_view verb, const std::string& model, const BackendTrial& trial,
                      std::vector<std::string> flags) {
  flags.insert(flags.begin(), {std::string(verb), as_operand(model), "-b", trial.backend});
  return fmt::format("next: {}\n", ulpine_command(flags));
}

std::string stale_lines(std::span<const KnownEntry> entries) {
  std::string text;
  for (const KnownEntry& entry : entries) {
    const std::string place = entry.file + (entry.line > 0 ? fmt::format(":{}", entry.line) : "");
    text += printable(fmt::format(
                "note: {} {}: {}", place,
                entry.reproducer.empty() ? "no longer matches" : "passes now, so remove it",
                entry.text)) +
            "\n";
  }
  return text;
}

std::string own_values_line(const BackendTrial& trial) {
  if (trial.own_values.empty()) return {};
  return fmt::format(
      "note: the folder holds your own weights or inputs, or values made from them: {}\n",
      printable(first_few(trial.own_values)));
}

std::string backend_title(const BackendTrial& trial) {
  if (trial.backend == kGot) return "the given outputs";
  if (trial.backend == "program") return "the program itself, beside its export,";
  if (trial.version.empty()) return trial.backend;
  const std::string title = fmt::format("{} {}", trial.product, trial.version);
  const bool has_options = trial.backend.find(':') != std::string::npos;
  return has_options ? fmt::format("{} ({})", title, trial.backend) : title;
}

std::string trial_summary(const BackendTrial& trial) {
  if (trial.judgement.outputs.empty()) return point_of(trial.message, 90);
  const OutputJudgement& gravest = trial.judgement.is_wrong_only_inside()
                                       ? trial.judgement.inside->first_wrong->value
                                       : *gravest_first(trial).front();
  if (gravest.verdict != Verdict::ok) {
    return fmt::format("{}: {}", shortened(gravest.name, 30), headline(gravest, trial));
  }
  const OutputJudgement total = sum_of(gravest_first(trial));
  std::string summary = headline(total, trial);
  if (!trial.tolerance && has_finite_answers(total)) summary += "; " + sensitivity(total);
  if (const auto trusted = std::ssize(trial.judgement.trusted_nodes); trusted > 0) {
    summary += fmt::format("; {} trusted, not checked", counted(trusted, "node"));
  }
  if (!trial.unreached.empty()) summary += "; never ran " + first_few(trial.unreached);
  for (const std::string& fact : placement_facts(trial)) summary += "; " + fact;
  return summary;
}

std::string trial_details(const BackendTrial& trial) {
  const Judgement& judgement = trial.judgement;
  std::string text = judgement.is_wrong_only_inside()
                         ? inside_lines(trial) + "  the outputs alone do not show it\n"
                         : all_output_lines(trial) + inside_lines(trial);
  text += few_lines(trial.message, Keep::first, "  ") + placement_line(trial);
  if (trial.change != Change::none)
    text += fmt::format("  on the baseline: {}\n", name_of(*trial.baseline));
  if (!judgement.cause.empty())
    text += fmt::format("  likely cause: {}\n", printable(judgement.cause));
  for (const std::string& note : judgement.notes)
    text += fmt::format("  note: {}\n", printable(note));
  if (trial.message.find(trim(trial.last_output)) == std::string::npos) {
    text += "  its last output:\n" + few_lines(trial.last_output, Keep::last, "    ");
  }
  if (!judgement.overflow_node.empty()) {
    text +=
        fmt::format("  the model's own type is too narrow at {}; this is not the backend's bug\n",
                    printable(judgement.overflow_node));
  }
  if (!judgement.trusted_nodes.empty()) {
    text += fmt::format("  trusted, not checked (computed by unoptimised ONNX Runtime): {}\n",
                        printable(first_few(judgement.trusted_nodes)));
  }
  if (!trial.unreached.empty()) {
    text += fmt::format("  not tested, as no inputs were found that reach it: {}\n",
                        printable(first_few(trial.unreached)));
  }
  return text;
}

}  // namespace ulpine
