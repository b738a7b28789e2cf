// What `precision` prints on a terminal.
#include <fmt/ranges.h>

#include "views/precision_report.h"
#include "views/printable.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

using namespace precision;

constexpr size_t kMostNodesShown = 15;

std::string figure_text(double value) {
  return std::isnan(value) ? "-" : fmt::format("{:.4g}", value);
}

// Never 100% unless it is all.
std::string percent(double share) {
  if (std::isnan(share)) return "-";
  return share == 1 ? "100%" : fmt::format("{:.2f}%", std::min(100 * share, 99.99));
}

std::string title_of(const std::string& backend, const std::string& product,
                     const std::string& version) {
  return backend_title({.backend = backend, .product = product, .version = version});
}

std::string title_of(const Measurement& result) {
  return title_of(to_string(result.backend), result.product, result.version);
}

std::string heading(const Measurement& result) {
  const MeasuredModel& target = *result.target;
  std::vector<std::string> parts;
  for (const SubjectInput& input : target.inputs) {
    if (!input.searched()) continue;
    const Domain& domain = input.domain;
    const bool whole = domain.size() == 2 * (domain.grid.last_finite() + 1);
    parts.push_back(
        fmt::format("{}{}{}", input.name, target.pointwise() ? "" : describe(input.shape),
                    whole ? "" : fmt::format(" in {:g}:{:g}", domain.low() + 0.0, domain.high())));
  }
  std::string text = fmt::format("{}{} in {}", target.name, target.backward ? " backward" : "",
                                 name_of(target.dtype));
  if (target.inputs.empty()) return text;
  if (parts.empty()) return text + ", on the given inputs";
  return fmt::format("{}: {} over {}", text,
                     kStrategyNames[static_cast<size_t>(result.method.strategy)],
                     fmt::join(parts, ", "));
}

std::string witness_line(const Measurement& result, const Witness& witness,
                         std::string_view label) {
  std::vector<std::string> parts;
  const DType dtype = result.target->model.graph.outputs[witness.output].type.dtype;
  bool subnormal = FloatGrid(dtype).is_subnormal(witness.exact);
  for (const auto& [name, tensor] : witness_inputs(result, witness)) {
    if (tensor.size() != 1 || !is_measured(tensor.dtype())) continue;
    parts.push_back(fmt::format("{} = {}", name, static_cast<float>(tensor.double_at(0))));
    subnormal |= FloatGrid(tensor.dtype()).is_subnormal(tensor.double_at(0));
  }
  if (parts.empty() || witness.results > 1 || std::ssize(parts) < result.target->width)
    parts.push_back(fmt::format("element {}", witness.element));
  if (const auto& outputs = result.target->model.graph.outputs; outputs.size() > 1)
    parts.back() += " of " + outputs[witness.output].name;
  return fmt::format("    {} at {}: got {}, exact {:.10g}{}\n", label,
                     printable(fmt::to_string(fmt::join(parts, ", "))),
                     std::isnan(witness.got) ? NAN : static_cast<float>(witness.got), witness.exact,
                     subnormal && witness.errors[kUlp] > 1
                         ? " (subnormal: --no-subnormals leaves these out)"
                         : "");
}

std::string details(const Measurement& result, Style style) {
  const Findings& found = result.findings;
  std::string text = fmt::format("  {}", printable(title_of(result)));
  if (result.verdict != Verdict::ok) {
    text += fmt::format(": {}", shouted(result.verdict, style));
    if (result.verdict == Verdict::unsupported)
      text += fmt::format(" in {}", name_of(result.target->dtype));
    text += fmt::format("\n    {}\n", printable(shortened(result.message, 300)));
    if (!result.hint.empty()) text += fmt::format("    hint: {}\n", result.hint);
  } else {
    text +=
        fmt::format(": {}{} in {:.2g} s\n", result.complete && found.evaluations > 1 ? "all " : "",
                    counted(found.evaluations, "evaluation"), result.seconds);
  }
  if (found.non_finite) {
    text += witness_line(
        result, *found.non_finite,
        style.paint(fmt::format("{} not finite", grouped(found.all.non_finite)), Colour::red) +
            ", as");
  }
  if (const auto& worst = result.worst_finite(); worst && worst->errors[kUlp] > 0) {
    text += witness_line(result, *worst, found.non_finite ? "otherwise worst" : "worst");
  }
  if (found.undecided > 0) {
    text += fmt::format("    {} left out, as float64 is not enough for them\n",
                        counted(found.undecided, "result"));
  }
  for (const std::string& note : result.notes) text += fmt::format("    note: {}\n", note);
  return text;
}

Row error_row(std::string label, const ByMetric& most, const Tally& means) {
  Row row = {std::move(label)};
  for (const Metric metric : {kUlp, kAbsolute, kRelative}) {
    row.insert(row.end(), {figure_text(most[metric]), figure_text(means.mean(metric))});
  }
  return row;
}

// The backends on one target.
std::string group_text(Measurements group, Style style) {
  std::vector<Row> rows = {{"error of", "max ulp", "mean ulp", "max abs", "mean abs", "max rel",
                            "mean rel", "correctly rounded"}};
  const Tally* rounding = nullptr;
  std::string below;
  for (const Measurement& result : group) {
    below += details(result, style);
    if (!result.worst()) continue;
    const Findings& found = result.findings;
    const auto add = [&](std::string label, double (Measurement::*most)(Metric) const) {
      rows.push_back(
          error_row(std::move(label),
                    {(result.*most)(kAbsolute), (result.*most)(kRelative), (result.*most)(kUlp)},
                    found.blind));
    };
    add(to_string(result.asked), &Measurement::most);
    rows.back().emplace_back(percent(found.blind.correct_share()));
    if (found.non_finite) add("  where finite", &Measurement::most_finite);
    if (found.input_rounding.finite > 0) rounding = &found.input_rounding;
  }
  if (rounding != nullptr)
    rows.push_back(error_row("rounding the input", rounding->most, *rounding));
  return printable(heading(group.front())) + "\n" + (rows.size() > 1 ? table(rows, style) : "") +
         below;
}

std::string error_text(double error, const ErrorLimit& limit) {
  return limit.relative && std::isfinite(error) ? fmt::format("{:.3g}%", 100 * error)
                                                : fmt::format("{:.3g}", error);
}

std::string node_table(const MixedPrecision& result, Style style) {
  std::vector<NodeLoss> nodes = result.nodes;
  std::ranges::stable_sort(nodes, std::greater(), [](const NodeLoss& loss) {
    return std::pair(loss.overflows, loss.kept && !loss.fixed);
  });
  std::vector<Row> rows = {{"node", "op", "runs in", "own error", "effect alone"}};
  for (const NodeLoss& loss : std::span(nodes).first(std::min(nodes.size(), kMostNodesShown))) {
    Cell remark = loss.fixed            ? "cannot be narrowed"
                  : loss.reads_overflow ? "reads a value that overflows"
                                        : "";
    if (loss.overflows) remark = {fmt::format("overflows: {:.3g}", loss.largest), Colour::red};
    rows.push_back({shortened(loss.node, 48), loss.op,
                    std::string(loss.kept ? name_of(DType::f32) : narrow_form(result)),
                    std::isnan(loss.own_error) ? "-" : fmt::format("{:.2g}", loss.own_error),
                    std::isnan(loss.effect) ? "-" : error_text(loss.effect, result.limit), remark});
  }
  const size_t rest = nodes.size() + 1 - rows.size();
  return table(rows, style) +
         (rest > 0 ? fmt::format("  and {} more, which --json and --csv list\n", grouped(rest))
                   : "");
}

}  // namespace

std::string precision_text(Measurements results, Style style) {
  std::vector<std::string> groups;
  for (Measurements rest = results; !rest.empty();) {
    const auto size = std::ranges::count(rest, rest.front().target, &Measurement::target);
    groups.push_back(group_text(rest.first(size), style));
    rest = rest.subspan(size);
  }
  std::string text = fmt::to_string(fmt::join(groups, "\n"));
  for (const Measurement& result : results) {
    if (!result.saved.empty() && result.target->program) {
      text += fmt::format("wrote the worst inputs to {}\n", printable(result.saved));
    } else if (!result.saved.empty()) {
      text += next_line("precision", result.saved, {.backend = to_string(result.asked)}, {});
    }
  }
  return text;
}

std::string mixed_text(const MixedReport& report, Style style) {
  const MixedPrecision& result = report.result;
  const auto error = [&](double value) { return error_text(value, result.limit); };
  const std::string narrow = fmt::format("{}{}", result.dtype ? "in " : "", narrow_form(result));
  const auto kept = std::ranges::count(result.nodes, true, &NodeLoss::kept);
  std::string text =
      result.met() ? fmt::format("{} {}: {} of {} must stay float32 to keep the error within {}\n",
                                 printable(report.model),
                                 result.dtype ? narrow : "as in " + printable(report.quantised),
                                 grouped(kept), counted(std::ssize(result.nodes), "node"),
                                 error(result.limit.amount))
                   : fmt::format("{}: even in float32 the error is above {}\n",
                                 printable(report.model), error(result.limit.amount));
  text += node_table(result, style);
  std::vector<Row> rows = {
      {"error with all " + narrow, error(result.narrow_error)},
      {"with those kept", error(result.error), "on " + counted(result.samples, "input set")}};
  if (result.held_out_error)
    rows.push_back({"", error(*result.held_out_error), "on one that took no part in the choice"});
  for (const BackendError& run : result.backends) {
    const std::string title = "on " + title_of(run.backend, run.product, run.version);
    if (run.verdict == Verdict::ok || run.verdict == Verdict::wrong) {
      rows.push_back({title,
                      {error(run.error), colour_of(run.verdict)},
                      run.verdict == Verdict::ok ? run.note : "over the limit"});
    } else {
      rows.push_back({title,
                      {std::string(name_of(run.verdict)), colour_of(run.verdict)},
                      shortened(run.message, 200)});
    }
  }
  text += "\n" + table(rows, style);
  if (!report.saved.empty()) return text + fmt::format("wrote {}\n", printable(report.saved));
  return text + (result.met() ? "next: add -o DIR to write the mixed model\n" : "");
}

}  // namespace ulpine
