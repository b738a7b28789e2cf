#include "tools/drift/effect.h"

#include <algorithm>
#include <ranges>

namespace ulpine {
namespace {

constexpr double kRisk = 0.05;
// Where seeds change nothing, the last digits of the loss still do not matter.
constexpr double kLeastSpread = 0.01;

// How many of the lowest of `count` samples may be left out of a bound on their median.
size_t outliers_among(size_t count) {
  double chance = std::ldexp(1.0, -static_cast<int>(count));
  double total = chance;
  for (size_t below = 1;; ++below) {
    chance *= static_cast<double>(count - below + 1) / static_cast<double>(below);
    total += chance;
    if (total > kRisk) return below - 1;
  }
}

TrainingEffect effect_of(const std::string& part, std::span<const SeedLosses> seeds,
                         double spread) {
  std::vector<double> changes;
  for (const SeedLosses& each : seeds) {
    const double loss = part.empty() ? each.narrow : each.parts.at(part);
    changes.push_back(std::isfinite(loss) ? loss - each.baseline : HUGE_VAL);
  }
  std::ranges::sort(changes);
  const size_t last = changes.size() - 1;
  const size_t outliers = outliers_among(changes.size());
  TrainingEffect effect{.part = part,
                        .change = (changes[last / 2] + changes[(last + 1) / 2]) / 2,
                        .low = changes[outliers],
                        .high = changes[last - outliers]};
  if (effect.high <= spread) effect.harm = Harm::harmless;
  if (effect.low > spread || std::isinf(changes.back())) effect.harm = Harm::harmful;
  return effect;
}

}  // namespace

std::string_view name_of(Harm harm) {
  constexpr std::array kNames = {"harmless", "undecided", "harmful"};
  return kNames[static_cast<size_t>(harm)];
}

std::optional<TrainingEffects> effects_of(std::span<const SeedLosses> all) {
  std::vector<SeedLosses> seeds(all.begin(), all.end());
  std::erase_if(seeds, [](const SeedLosses& each) { return !std::isfinite(each.baseline); });
  if (std::ssize(seeds) < kLeastSeeds) return std::nullopt;
  TrainingEffects effects{.seeds = std::ssize(seeds)};
  const auto count = static_cast<double>(seeds.size());
  for (const SeedLosses& each : seeds) effects.loss += each.baseline / count;
  double squares = 0;
  for (const SeedLosses& each : seeds) squares += std::pow(each.baseline - effects.loss, 2);
  effects.spread = std::max(std::sqrt(squares / (count - 1)), kLeastSpread * effects.loss);
  effects.whole = effect_of("", seeds, effects.spread);
  for (const std::string& part : std::views::keys(seeds.front().parts))
    effects.parts.push_back(effect_of(part, seeds, effects.spread));
  std::ranges::stable_sort(effects.parts, std::greater(), [](const TrainingEffect& part) {
    return std::pair(part.harm, std::abs(part.change));
  });
  return effects;
}

}  // namespace ulpine
