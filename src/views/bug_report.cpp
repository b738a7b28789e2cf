#include "views/bug_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/platform_names.h"
#include "backend/stored_spec.h"
#include "base/home.h"
#include "ir/types.h"
#include "judge/lineage.h"
#include "tools/reduce/title.h"
#include "views/printable.h"
#include "views/search_text.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

constexpr size_t kLongestModelText = 20'000;
constexpr size_t kLongestIr = 12'000;
constexpr int64_t kMostShownElements = 64;
constexpr size_t kMostNamedMutations = 20;
constexpr size_t kMostNamedValues = 20;

// Longer than any run of backticks in the text, which can then never end it.
std::string backticks(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

std::string code(std::string_view text) {
  const std::string plain = printable(without_home(text));
  const std::string fence = backticks(plain, 1);
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", plain);
}

std::string code_list(std::span<const std::string> texts, std::string_view separator) {
  std::vector<std::string> marked(texts.size());
  std::ranges::transform(texts, marked.begin(), code);
  return fmt::to_string(fmt::join(marked, separator));
}

std::string block(std::string_view text) {
  const std::string lines = printable_lines(without_home(text), "");
  return fmt::format("{0}\n{1}{0}\n", backticks(lines, 3), lines);
}

std::string heading(const Reduction& reduction) {
  return fmt::format("# {}\n\n", title_of(reduction, code));
}

std::string needed_mutations(const Reduction& reduction) {
  const std::vector<Mutation>& needed = reduction.lineage->mutations;
  if (needed.empty()) {
    return fmt::format("none of {}, as the seed fails too", reduction.original_mutations);
  }
  std::string text = fmt::format("{} of {}", needed.size(), reduction.original_mutations);
  for (const Mutation& one :
       std::span(needed).first(std::min(needed.size(), kMostNamedMutations))) {
    text += fmt::format("\n  - number {}, {}, at {}", one.id, code(one.kind), code(one.node));
    if (!one.value.empty()) text += ", on its operand " + code(one.value);
  }
  return needed.size() > kMostNamedMutations ? text + "\n  - and more" : text;
}

std::string facts(const ReduceReport& report) {
  const Reduction& reduction = *report.reduction;
  const BackendTrial& failure = reduction.failure;
  const Environment& environment = report.environment;
  std::string text;
  const auto add = [&](std::string_view label, const std::string& fact) {
    text += fmt::format("- {}: {}\n", label, fact);
  };
  if (!failure.version.empty()) add("Version", code(failure.product + " " + failure.version));
  add("Settings", code(to_string(spec_to_store(reduction.test_case.backends.front()))));
  if (failure.truth != kReference) add("Held against", code(failure.truth));
  if (!failure.device.empty()) add("Device", code(failure.device));
  if (failure.platform != Platform::cpu)
    add("Held to the accuracy of", code(std::string(name_of(failure.platform))));
  add("Processor",
      fmt::format("{} ({}), Linux, {}", code(environment.processor),
                  fmt::join(environment.features, " "), counted(environment.threads, "thread")));
  if (reduction.culprit)
    add("Culprit", culprit_phrase(*reduction.culprit, failure.verdict(), code));
  if (!reduction.original_passes.empty()) {
    add("The model that this came from is right only without",
        code_list(reduction.original_passes, " and "));
  }
  if (reduction.repeats.flaky()) add("Flaky", flaky_phrase(reduction.repeats));
  // Commands hold tokens and the names of hosts.
  if (!reduction.test.empty())
    add("Fails by", "the reporter's own test, whose command is left out");
  if (const std::span own(failure.own_values); !own.empty()) {
    const auto named = own.first(std::min(own.size(), kMostNamedValues));
    add("Holds the reporter's own weights or inputs, or values made from them",
        code_list(named, ", ") + (named.size() < own.size() ? " and more" : ""));
  }
  if (reduction.lineage) add("Mutations needed", needed_mutations(reduction));
  add("Reduced", fmt::format("from {} to {} by ulpine {}{}",
                             counted(static_cast<int64_t>(reduction.original_nodes), "node"),
                             reduction.test_case.subject->graph().nodes.size(), environment.ulpine,
                             reduction.finished ? "" : ", which had not finished"));
  return text;
}

std::string elements_of(const Tensor& tensor) {
  std::vector<std::string> elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.double_at(i);
    if (is_float(tensor.dtype())) {
      elements.push_back(tensor.dtype() == DType::f64 ? fmt::to_string(value)
                                                      : fmt::to_string(static_cast<float>(value)));
    } else {
      const int64_t bits = tensor.integer_at(i);
      elements.push_back(value >= 0 ? fmt::to_string(static_cast<uint64_t>(bits))
                                    : fmt::to_string(bits));
    }
  }
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

std::string values_text(std::span<const ValueInfo> ports, std::span<const Data> values,
                        std::string_view label) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor& tensor = values[i].tensor;
    const bool shown = tensor && tensor.size() <= kMostShownElements;
    text += fmt::format("{} {}: {}{}\n", label, printable(ports[i].name), describe(values[i]),
                        shown ? " = " + elements_of(tensor) : "");
  }
  return text;
}

std::string results(const Reduction& reduction, const CaseValues& values) {
  const Graph& graph = reduction.test_case.subject->graph();
  // Before long lines are cut, perhaps in the middle of a path.
  BackendTrial failure = reduction.failure;
  failure.message = without_home(failure.message);
  failure.last_output = without_home(failure.last_output);
  std::string text = "\n## Expected and actual\n\n" +
                     block(values_text(graph.inputs, values.inputs, "input   ") +
                           values_text(graph.outputs, values.expected, "expected") +
                           values_text(graph.outputs, values.actual, "actual  "));
  if (!is_finding(failure.verdict())) return text;
  text += "\n" + block(trial_details(failure));
  text +=
      "\nThe expected values follow the ONNX specification, computed in float64 and rounded once";
  if (!failure.judgement.trusted_nodes.empty()) {
    text += ", but for the nodes that unoptimised ONNX Runtime computed";
  }
  if (failure.judgement.is_wrong_only_inside()) {
    return text +
           ".\n\n## To reproduce\n\n`ulpine check .` in this folder shows the inner value.\n";
  }
  return text +
         ".\n\n## To reproduce\n\n`python repro.py` in this folder exits non-zero while the fault "
         "is there. It needs only the compiler's package and numpy.\n";
}

// The latest that a tracker has room for. A .txt is a list or a message.
std::string last_stage(std::span<const IrFile> ir) {
  const auto stage = std::find_if(ir.rbegin(), ir.rend(), [](const IrFile& file) {
    return !file.name.ends_with(".txt") && file.content.size() <= kLongestIr;
  });
  if (stage == ir.rend()) return {};
  return fmt::format(
      "\n## The compiler's IR\n\nThis is {}. `debug_info.txt` has every stage.\n\n{}",
      code(stage->name), block(stage->content));
}

}  // namespace

std::string bug_report(const ReduceReport& report, const CaseValues& values,
                       std::string_view model_text) {
  const bool shown = !model_text.empty() && model_text.size() <= kLongestModelText;
  return heading(*report.reduction) + facts(report) + "\n## Model\n\n" +
         (shown ? block(model_text) : "It is too long to show; see `model.onnx`.\n") +
         results(*report.reduction, values) + last_stage(values.ir);
}

std::string program_report(const ReduceReport& report, std::string_view script,
                           const std::optional<std::string>& printed, std::span<const IrFile> ir) {
  BackendTrial failure = report.reduction->failure;
  failure.message = without_home(failure.message);
  failure.last_output = without_home(failure.last_output);
  return heading(*report.reduction) + facts(report) + "\n## Expected and actual\n\n" +
         block(trial_details(failure)) +
         "\nThe expected values are computed in float64 and rounded once.\n\n## To reproduce\n\n" +
         (script.size() <= kLongestModelText ? block(script) : "See `repro.py`.\n") +
         (printed ? "\nThis is `repro.py`. It does not need ulpine, and fails with:\n\n" +
                        block(*printed)
                  : "\nThis is `repro.py`. It has not been seen to show the fault, as "
                    "`ulpine check` of the program does.\n") +
         last_stage(ir);
}

}  // namespace ulpine
