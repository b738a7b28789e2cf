#include "views/layers_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "views/printable.h"

namespace ulpine {
namespace {

constexpr size_t kLongestName = 60;

// The element that is furthest out, as measured by its own band.
Row row_of(const Layer& layer) {
  const OutputJudgement& value = layer.value;
  const double error = value.worst ? std::abs(value.worst->got - value.worst->expected) : 0;
  std::string note = value.problem;
  if (note.empty() && value.wrong > 0) note = grouped(value.wrong) + " wrong";
  if (note.empty() && value.undecided > 0) note = grouped(value.undecided) + " undecided";
  return {fmt::to_string(layer.index),
          shortened(layer.node, kLongestName),
          layer.op,
          value.type,
          fmt::format("{:.2g}", error),
          fmt::format("{:.2g}", value.worst ? value.worst->band : value.detectable),
          {std::string(name_of(value.verdict)), colour_of(value.verdict)},
          note};
}

std::string conclusion(const BackendTrial& trial) {
  const Layers& layers = *trial.layers;
  if (const Layer* first = layers.first_finding()) {
    return printable(fmt::format("first {}: node {}, {} ({})", name_of(first->value.verdict),
                                 first->index, first->node, first->op)) +
           "\n";
  }
  if (!layers.stopped.empty()) return "hint: ulpine bisect finds the node that it fails on\n";
  if (!is_finding(trial.verdict()) || layers.rows.empty() || trial.backend == kGot) return {};
  return "no layer is wrong: exposing the tensors stops fusions, and that cures the failure\n"
         "hint: ulpine bisect keeps the fusions, and names the nodes and the pass\n";
}

}  // namespace

std::string layers_text(const BackendTrial& trial, const std::string& model, Style style) {
  if (!trial.layers) return {};
  std::vector<Row> rows = {{"index", "node", "op", "type", "error",
                            trial.tolerance ? "allowed" : "rounding explains", "verdict"}};
  std::ranges::transform(trial.layers->rows, std::back_inserter(rows), row_of);
  std::string text =
      printable(fmt::format("layers of {} on {}, sample {}:", model, trial.backend, trial.sample));
  text += "\n" + (rows.size() > 1 ? table(std::move(rows), style) : "");
  if (const std::string& stopped = trial.layers->stopped; !stopped.empty()) {
    text += "  the rest could not be run with every tensor exposed:\n" +
            printable_lines(shortened(stopped, 600), "    ");
  }
  return text + conclusion(trial);
}

}  // namespace ulpine
