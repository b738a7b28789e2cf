#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "tensor/dtype.h"
#include "tools/drift/effect.h"
#include "views/drift_report.h"
#include "views/printable.h"

namespace ulpine {
namespace {

constexpr size_t kMostLayerColumns = 5;
constexpr size_t kMostLayerRows = 12;
constexpr size_t kColumn = 10;

std::string small(double value) { return value == 0 ? "0" : fmt::format("{:.2e}", value); }

std::string percent_if_known(const std::optional<double>& share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "";
}

std::string capitals(std::string_view name) {
  std::string word(name);
  std::ranges::transform(word, word.begin(), [](char letter) { return letter - 'a' + 'A'; });
  return word;
}

std::string short_type(const DriftPlan& plan) {
  if (!plan.swaps.empty()) return "own";
  if (plan.dtype.starts_with("float8")) return "f8";
  return std::string(info(dtype_from_name(plan.dtype).value()).short_name);
}

std::string line_of(const std::vector<std::string>& cells) {
  std::string line = fmt::format("{:>7}", cells.front());
  for (const std::string& cell : cells | std::views::drop(1)) {
    line += fmt::format(" {:>{}}", printable(cell), kColumn - 1);
  }
  return line + "\n";
}

std::string calls_text(const std::map<std::string, int64_t>& calls) {
  std::vector<std::string> parts;
  parts.reserve(calls.size());
  for (const auto& [name, count] : calls) parts.push_back(fmt::format("{} ×{}", name, count));
  return fmt::to_string(fmt::join(parts, ", "));
}

// The layers' places, with NaN first and then the largest drift.
std::vector<size_t> worst_first(const TwinState& twin) {
  std::vector<size_t> order(twin.layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t place) {
    return std::isnan(twin.layers[place]) ? INFINITY : twin.layers[place];
  });
  return order;
}

std::string layers_table(const DriftPlan& plan, const DriftRun& run, Style style) {
  const DriftRow& last = run.rows.back();
  std::vector<Row> rows = {{"layer", "weights", short_type(plan), "1 ulp"}};
  for (const size_t place : worst_first(last.narrow) | std::views::take(kMostLayerRows)) {
    rows.push_back({shortened(run.layers[place].name, 60), grouped(run.layers[place].weights),
                    small(last.narrow.layers[place]), small(last.nudged.layers[place])});
  }
  const auto more = static_cast<int64_t>(run.layers.size() + 1 - rows.size());
  return table(std::move(rows), style) +
         (more > 0 ? fmt::format("  and {} more, in --json\n", grouped(more)) : "");
}

std::string signed_loss(double change) {
  return change == 0 ? "0" : fmt::format("{:+.2g}", change);
}

std::string effects_text(const DriftPlan& plan, const TrainingEffects& effects, Style style) {
  const TrainingEffect& whole = effects.whole;
  const bool is_open = whole.harm == Harm::undecided;
  std::string text = fmt::format(
      "{}  the {} twin's test loss changes by {} ({} to {})\n"
      "  over {}, float32's own is {:.3g} ± {:.2g}{}\n",
      style.paint(capitals(name_of(whole.harm)), whole.harm == Harm::harmful ? Colour::red
                                                 : is_open                   ? Colour::yellow
                                                                             : Colour::green),
      plan.twin_name(), signed_loss(whole.change), signed_loss(whole.low), signed_loss(whole.high),
      counted(effects.seeds, "seed"), effects.loss, effects.spread,
      is_open ? "; more --seeds may decide" : "");
  if (effects.parts.empty()) return text;
  std::vector<Row> rows = {{"alone", "change", "from", "to", "verdict"}};
  for (const TrainingEffect& part : effects.parts) {
    rows.push_back({part.part, signed_loss(part.change), signed_loss(part.low),
                    signed_loss(part.high), std::string(name_of(part.harm))});
  }
  return text + table(std::move(rows), style);
}

std::string conclusion(const DriftPlan& plan, const DriftRow& last) {
  std::string text =
      fmt::format("from seed {}, after {}, the {} twin has drifted by {}", plan.seed,
                  counted(last.step, "step"), plan.twin_name(), small(last.narrow.drift));
  text += fmt::format("\n  test loss {:.4g} against {:.4g}", last.narrow.loss, last.baseline.loss);
  if (last.narrow.accuracy) {
    text += fmt::format(", accuracy {} against {}", percent_if_known(last.narrow.accuracy),
                        percent_if_known(last.baseline.accuracy));
  }
  return text + "\n";
}

std::string drift_heading(const DriftPlan& plan, const DriftRun& run) {
  const std::string model =
      plan.model.empty() ? fmt::format("the built-in CNN with {}", run.activation) : plan.model;
  std::string text =
      printable(fmt::format("{} {}: {}, on {} ({} to train, {} to test)", run.product, run.version,
                            model, plan.data, grouped(run.train_examples),
                            grouped(run.test_examples))) +
      "\n";
  for (const std::string& swap : plan.swaps) text += printable_lines("swapped: " + swap, "  ");
  if (!run.narrowed.empty())
    text += printable_lines(fmt::format("in {}: {}", plan.dtype, calls_text(run.narrowed)), "  ");
  if (!run.kept.empty()) text += printable_lines("left in float32: " + calls_text(run.kept), "  ");
  text +=
      "  drift is the mean squared difference from the float32 twin's weights, summed over "
      "layers\n\n";

  const std::string type = short_type(plan);
  std::vector<std::string> cells = {"step", "drift", "by 1 ulp", "loss f32", "loss " + type};
  if (run.loss == "cross_entropy") cells.insert(cells.end(), {"acc f32", "acc " + type});
  if (run.layers.size() > kMostLayerColumns) {
    cells.emplace_back("worst layer");
  } else {
    for (const TrainedLayer& layer : run.layers) {
      cells.push_back(layer.name.size() < kColumn ? layer.name : shortened(layer.name, 6));
    }
  }
  return text + line_of(cells);
}

std::string drift_line(const DriftRun& run, const DriftRow& row) {
  std::vector<std::string> cells = {
      std::to_string(row.step), small(row.narrow.drift), small(row.nudged.drift),
      fmt::format("{:#.4g}", row.baseline.loss), fmt::format("{:#.4g}", row.narrow.loss)};
  if (row.baseline.accuracy) {
    cells.insert(cells.end(),
                 {percent_if_known(row.baseline.accuracy), percent_if_known(row.narrow.accuracy)});
  }
  if (run.layers.size() <= kMostLayerColumns) {
    for (const double drift : row.narrow.layers) cells.push_back(small(drift));
  } else if (row.narrow.drift != 0) {
    const size_t worst = worst_first(row.narrow).front();
    cells.push_back(fmt::format("{} {}", small(row.narrow.layers[worst]),
                                shortened(run.layers[worst].name, 30)));
  }
  return line_of(cells);
}

std::string drift_summary(const DriftPlan& plan, const DriftRun& run, Style style) {
  using enum DriftOutcome;
  std::string text = run.rows.empty() ? "" : "\n";
  if (run.outcome != finished) {
    const std::string word = capitals(name_of(run.outcome));
    const bool mild = run.outcome == interrupted || run.outcome == diverged;
    text += style.paint(word, mild || run.outcome == unsupported ? Colour::yellow : Colour::red) +
            "  " + printable(run.backend) + "\n" + printable_lines(run.message, "  ");
  }
  if (run.rows.empty() || (run.outcome != finished && run.outcome != interrupted)) return text;
  text += conclusion(plan, run.rows.back());
  if (run.layers.size() > kMostLayerColumns) text += "\n" + layers_table(plan, run, style);
  const std::optional<TrainingEffects> effects = effects_of(run.seeds);
  return effects ? text + "\n" + effects_text(plan, *effects, style) : text;
}

}  // namespace

std::string drift_news(const DriftReport& report, Style style) {
  const DriftRun& run = report.runs.back();
  if (run.outcome != DriftOutcome::running) return drift_summary(report.plan, run, style);
  if (run.rows.empty()) return report.runs.size() > 1 ? "\n" : "";
  return (run.rows.size() == 1 ? drift_heading(report.plan, run) : "") +
         drift_line(run, run.rows.back());
}

}  // namespace ulpine
