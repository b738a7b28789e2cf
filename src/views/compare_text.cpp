#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "views/compare_report.h"
#include "views/printable.h"

namespace ulpine {
namespace {

constexpr size_t kListedOutputs = 6;
constexpr size_t kListedLayers = 5;
constexpr size_t kListedTrustedNodes = 3;
constexpr size_t kLayerNameLength = 60;
constexpr size_t kConverterOutputLength = 1000;
// Above this, a layer loses only what float32 rounds away.
constexpr double kRoundingDb = 110;

std::string decibels(const diff::Loss& loss) {
  return loss.noise == 0 ? "exact" : fmt::format("{:.1f} dB", loss.sqnr_db());
}

std::string percentage(double part, int64_t whole) {
  return fmt::format("{:.3g}%", 100 * part / static_cast<double>(whole));
}

std::string place_line(std::string_view side, const diff::Place& place) {
  if (!place.main) {
    return place.value.empty() ? "" : fmt::format("    {}: {}\n", side, printable(place.value));
  }
  const auto others = std::ssize(place.nodes) - 1;
  return fmt::format("    {}: node {}, {} ({}){}\n", side, place.main->index,
                     printable(place.main->label), printable(place.main->op),
                     others == 0 ? ""
                                 : fmt::format(", with {} up to {}", counted(others, "other node"),
                                               printable(place.value)));
}

std::string difference_lines(const diff::Difference& difference, bool first) {
  std::string text =
      fmt::format("  {}{}{}\n", first ? "first difference" : "difference",
                  difference.verdict == Verdict::overflow ? ": B's type is too narrow" : "",
                  difference.sample == 0 ? "" : fmt::format(", on sample {}", difference.sample));
  text += place_line("A", difference.a) + place_line("B", difference.b);
  text += printable_lines(difference.problem, "    ");
  if (const auto& element = difference.furthest) {
    text +=
        fmt::format("    fed A's values, it has SQNR {}; worst at {}: A {:.7g}, B {:.7g}\n",
                    decibels(difference.loss), describe(element->index), element->a, element->b);
  }
  return text;
}

std::string output_rows(const diff::Comparison& result) {
  std::vector<const diff::OutputLoss*> outputs;
  outputs.reserve(result.outputs.size());
  for (const diff::OutputLoss& output : result.outputs) outputs.push_back(&output);
  std::ranges::stable_sort(outputs, std::greater(), &diff::OutputLoss::verdict);
  std::string text;
  for (const diff::OutputLoss* output :
       std::span(outputs).first(std::min(outputs.size(), kListedOutputs))) {
    text += fmt::format("  {}  {}  {}\n", printable(output->name), output->type,
                        printable(output_summary(*output)));
    const diff::Agreement& sums = output->agreement;
    if (sums.rows == 0 || output->loss->sqnr_db() > kRoundingDb) continue;
    const std::string of_top = sums.classes > diff::Agreement::kTop
                                   ? ", the top 5 by " + percentage(sums.shared_top, sums.rows)
                                   : "";
    text += fmt::format("     the top class agrees in {} of {}{}; KL divergence {:.2g}\n",
                        percentage(sums.same_first, sums.rows), counted(sums.rows, "row"), of_top,
                        sums.divergence / static_cast<double>(sums.rows));
  }
  if (outputs.size() > kListedOutputs) {
    text += fmt::format("  and {} (--json has all)\n",
                        counted(std::ssize(outputs) - kListedOutputs, "more output"));
  }
  return text;
}

// The first few of the layers that pass the test, by a rising key.
std::vector<const diff::LayerLoss*> leading_layers(const diff::Comparison& result,
                                                   bool (*test)(const diff::LayerLoss&),
                                                   double (*key)(const diff::LayerLoss*)) {
  std::vector<const diff::LayerLoss*> layers;
  for (const diff::LayerLoss& layer : result.layers) {
    if (test(layer)) layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, {}, key);
  layers.resize(std::min(layers.size(), kListedLayers));
  return layers;
}

std::string loss_tables(const diff::Comparison& result, Style style) {
  using diff::LayerLoss;
  std::string text;
  std::vector<Row> rows = {
      {"loses most by itself", "operator", "own SQNR", "in B's run", "effect on the outputs"}};
  for (const LayerLoss* layer : leading_layers(
           result, [](const LayerLoss& each) { return each.own.sqnr_db() < kRoundingDb; },
           [](const LayerLoss* each) { return each->own.sqnr_db(); })) {
    rows.push_back({shortened(layer->b, kLayerNameLength), layer->node.op, decibels(layer->own),
                    decibels(layer->loss), layer->effect ? decibels(*layer->effect) : ""});
  }
  if (rows.size() > 1) text += "\n" + table(rows, style);

  rows = {{"clips most", "share of A's values"}};
  for (const LayerLoss* layer : leading_layers(
           result, [](const LayerLoss& each) { return each.clipped > 0; },
           [](const LayerLoss* each) {
             return -static_cast<double>(each->clipped) / static_cast<double>(each->elements);
           })) {
    rows.push_back({shortened(layer->b, kLayerNameLength),
                    percentage(static_cast<double>(layer->clipped), layer->elements)});
  }
  if (rows.size() > 1) text += "\n" + table(rows, style);

  const auto weightiest = leading_layers(
      result,
      [](const LayerLoss& each) { return each.effect && each.effect->sqnr_db() < kRoundingDb; },
      [](const LayerLoss* each) { return each->effect->sqnr_db(); });
  if (weightiest.size() > 1) {
    text += fmt::format("\n  largest effect that was measured: {}, {}\n",
                        printable(weightiest.front()->b), decibels(*weightiest.front()->effect));
  }
  return text;
}

}  // namespace

std::string output_summary(const diff::OutputLoss& output) {
  const std::string verdict =
      output.verdict == Verdict::ok ? "" : fmt::format("{}: ", name_of(output.verdict));
  if (!output.loss) return verdict + (output.problem.empty() ? "not computed" : output.problem);
  const diff::Loss& loss = *output.loss;
  if (loss.noise == 0) {
    return verdict + (is_finding(output.verdict) ? "equal on the first inputs only" : "equal");
  }
  return fmt::format("{}SQNR {}, cosine {:.6f}, largest error {:.2g}{}", verdict, decibels(loss),
                     loss.cosine(), loss.max_abs_error,
                     output.too_lossy ? ", which is beyond --max-error" : "");
}

std::string compare_findings(const CompareReport& report) {
  const diff::Comparison& result = report.result;
  std::string text = printable_lines(result.message, "  ");
  const std::string_view printed = report.last_output;
  if (!printed.empty()) {
    const size_t start = printed.size() - std::min(printed.size(), kConverterOutputLength);
    text += "  its last output:\n" + printable_lines(printed.substr(start), "    ");
  }
  for (const diff::Difference& difference : result.differences) {
    text += difference_lines(difference, &difference == &result.differences.front());
  }
  for (const std::string& note : result.notes) text += printable_lines("note: " + note, "  ");
  return text;
}

std::string compare_text(const CompareReport& report, Style style) {
  const diff::Comparison& result = report.result;
  std::string text = fmt::format("{}  {} (B) against {} (A)", shouted(result.verdict, style),
                                 printable(report.b), printable(report.a));
  if (result.samples > 0) text += ", on " + counted(result.samples, "sample");
  text += "\n" + output_rows(result) + compare_findings(report);
  if (const std::span trusted(result.trusted_nodes); !trusted.empty()) {
    const size_t listed = std::min(trusted.size(), kListedTrustedNodes);
    text += printable_lines(
        fmt::format(
            "computed by unoptimised ONNX Runtime: {}{}", fmt::join(trusted.first(listed), ", "),
            listed < trusted.size() ? fmt::format(" and {} more", trusted.size() - listed) : ""),
        "  ");
  }
  if (result.differences.empty()) return text + loss_tables(result, style);
  return report.all ? text : text + "next: --all lists every difference\n";
}

}  // namespace ulpine
