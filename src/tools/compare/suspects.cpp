#include "tools/compare/suspects.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/error.h"
#include "ir/operator_table.h"
#include "tensor/float_format.h"
#include "tools/compare/loss.h"

namespace ulpine::diff {
namespace {

constexpr size_t kNearestValues = 400;
constexpr size_t kNodesAhead = 12;
constexpr size_t kMostCandidates = 24;
constexpr int64_t kRunsForEachNode = 4;
constexpr int64_t kRunsForAnyModel = 2000;
// A later value that is this many times nearer to one of A shows that B has found its way back.
constexpr double kHealed = 16;
// One choice is clearly better than the other if it brings a later value this many times nearer.
constexpr double kClearlyNearer = 2.5;
constexpr double kNoChance = 0.3;           // a distance that unrelated values do not have
constexpr double kRoundingDistance = 1e-3;  // that 16 bits explain
// With quantisation, the outputs' error varies by a fraction of itself between any two runs.
constexpr double kClearlyWorse = 1.5;
// In roundings: an element that is further off is part of the difference.
constexpr double kFarOff = 64;
constexpr double kMereRounding = 4;
constexpr double kNoChange = 2;

double unit_of(const Tensor& tensor) {
  return is_float(tensor.dtype()) ? float_format(tensor.dtype()).unit_roundoff() : 0;
}

bool have_one_shape(const Data& x, const Data& y) {
  return x.kind == y.kind &&
         std::ranges::equal(tensors_in(x), tensors_in(y), {}, &Tensor::shape, &Tensor::shape);
}

// B's value with A's in the elements that are far off, if the others differ by mere rounding. Then
// that rounding is not taken for an effect of the difference.
Data mended(const Data& own, const Data& theirs) {
  const double unit = unit_of(own.tensor);
  if (unit == 0) return theirs;
  std::vector<double> values(own.tensor.size());
  double errors = 0;
  double squares = 0;
  visit_both(theirs.tensor, own.tensor, [&](int64_t i, double a, double b) {
    const double error = apart(a, b);
    const bool is_near = std::isfinite(error) && error <= kFarOff * unit * std::abs(a);
    values[i] = is_near ? b : a;
    if (!is_near || error == 0) return;
    errors += error * error;
    squares += a * a;
  });
  if (errors > std::pow(kMereRounding * unit, 2) * squares) return theirs;
  return Tensor::from_doubles(own.tensor.dtype(), own.tensor.shape(), values);
}

bool is_changed(const Data& before, const Data& after, double unit) {
  if (!have_one_shape(before, after)) return true;
  bool changed = false;
  for (size_t item = 0; item < tensors_in(before).size(); ++item) {
    const Tensor& x = tensors_in(before)[item];
    const Tensor& y = tensors_in(after)[item];
    if (!is_float(x.dtype())) {
      changed |= !identical(x, y);
      continue;
    }
    const double typical = std::sqrt(loss_of(x, x).signal / static_cast<double>(x.size()));
    visit_both(x, y, [&](int64_t, double a, double b) {
      const double error = apart(a, b);
      changed |= std::isinf(error) || error > kNoChange * unit * std::max(std::abs(a), typical);
    });
  }
  return changed;
}

double relative_error(const Data& truth, const Data& got) {
  return have_one_shape(truth, got) ? loss_of(truth, got).relative_rms() : HUGE_VAL;
}

Names roots_in_a(const Pairing& pairing, const NodeSet& nodes) {
  const Side& a = pairing.a;
  Names roots = pairing.sources_of(nodes);
  // A value may have been paired with a reshaped copy of the one that A goes on from.
  for (size_t i = 0; i < roots.size(); ++i) {
    const Node* maker = a.maker(roots[i]);
    if (maker != nullptr && !computes(*maker) && !maker->inputs.empty())
      roots.push_back(maker->inputs.front());
  }
  return roots;
}

}  // namespace

std::optional<Names> nearest_values(const Pairing& pairing, const std::string& name,
                                    const NodeSet& nodes) {
  const Side& a = pairing.a;
  Names near = roots_in_a(pairing, nodes);
  std::unordered_set<size_t> seen;
  for (size_t i = 0; i < near.size() && near.size() < kNearestValues; ++i) {
    if (!a.varies(near[i])) continue;
    for (const size_t place : a.readers(near[i])) {
      if (!is_kind(a.node(place), OpKind::measure) && seen.insert(place).second)
        std::ranges::copy(a.node(place).outputs, std::back_inserter(near));
    }
  }
  if (near.size() < kNearestValues) return {};
  near.push_back(name);
  return near;
}

std::vector<Match> plausible_matches(const Pairing& pairing, const std::string& name,
                                     const NodeSet& nodes, std::vector<Match> matches) {
  const Side& a = pairing.a;
  const Names roots = roots_in_a(pairing, nodes);
  std::set<std::string_view> reached(roots.begin(), roots.end());
  for (const size_t place : a.descendants(roots)) {
    reached.insert(a.node(place).outputs.begin(), a.node(place).outputs.end());
  }
  std::erase_if(matches, [&](const Match& match) {
    return match.counterpart.name != name && !reached.contains(match.counterpart.name);
  });
  return matches;
}

CounterpartSearch::CounterpartSearch(const Pairing& pairing, const ValueIndex& index)
    : pairing_(pairing),
      index_(index),
      runs_left_(kRunsForAnyModel + kRunsForEachNode * std::ssize(pairing.b.live())) {}

// For each node of the window that computes, how near its result is to a value of A that is free.
std::vector<double> CounterpartSearch::distances_ahead(const std::string& name, const Data& value,
                                                       const NodeSet& window) {
  const Side& b = pairing_.b;
  const Lookup outside = among(pairing_.fed, pairing_.of_b);
  std::vector<double> distances(window.size(), 1);
  runs_left_ -= std::ssize(window);
  NamedValues ahead;
  try {
    ahead = b.run(window, {{name, value}}, outside);
  } catch (const InputError&) {
    return distances;
  }
  const Lookup values = [&](const std::string& wanted) {
    return ahead.contains(wanted) ? ahead.at(wanted) : outside(wanted);
  };
  for (size_t i = 0; i < window.size(); ++i) {
    const std::string& result = b.node(window[i]).outputs.front();
    if (!computes(b.node(window[i])) || result.empty()) continue;
    for (const Match& match :
         index_.matches(ahead.at(result).tensor, grid_of(b, result, values), true)) {
      if (!pairing_.taken.contains(match.counterpart.name))
        distances[i] = std::min(distances[i], match.distance);
    }
  }
  return distances;
}

std::optional<Counterpart> CounterpartSearch::find(const std::string& name, const NodeSet& nodes,
                                                   std::span<const Match> plausible) {
  struct Candidate {
    const Match* match;
    int support;  // 2 for the same operators, 1 for the same name
  };
  const Data& own = pairing_.fed.at(name);
  std::vector<Candidate> candidates;
  double nearest = 1;
  for (const Match& match : plausible) {
    const Counterpart& counterpart = match.counterpart;
    const bool named = counterpart.name == name;
    if (!named &&
        (pairing_.taken.contains(counterpart.name) || candidates.size() >= kMostCandidates))
      continue;
    const bool fits = !counterpart.permutation.empty() ||
                      pairing_.of_a.at(counterpart.name).tensor.shape() == own.tensor.shape();
    const bool mirrored = (fits || named) && mirrors(pairing_, {name, nodes, counterpart});
    if (!named && !fits) continue;
    candidates.push_back({&match, (mirrored ? 2 : 0) + (named ? 1 : 0)});
    nearest = std::min(nearest, match.distance);
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(-candidate.support, candidate.match->distance);
  });
  if (candidates.empty() || (candidates.front().support == 0 && runs_left_ <= 0)) return {};

  const NodeSet window = pairing_.b.descendants({name}, kNodesAhead);
  const std::vector<double> as_it_is = distances_ahead(name, own, window);
  const bool heals = std::ranges::any_of(as_it_is, [&](double d) { return kHealed * d < nearest; });
  std::optional<Counterpart> best;
  int most_mended = 0;
  for (const auto& [match, support] : candidates) {
    if (support == 0 && (heals || runs_left_ <= 0 || most_mended > 0)) break;
    const Counterpart& counterpart = match->counterpart;
    const std::vector<double> replaced = distances_ahead(
        name, as_in_b(pairing_.of_a.at(counterpart.name), counterpart, own), window);
    int better = 0;
    bool worse = false;
    for (size_t i = 0; i < window.size(); ++i) {
      better += replaced[i] < kNoChance && kClearlyNearer * replaced[i] < as_it_is[i] ? 1 : 0;
      worse |=
          as_it_is[i] < kNoChance && kClearlyNearer * as_it_is[i] + kRoundingDistance < replaced[i];
    }
    if (worse || (better <= most_mended && (best || support == 0))) continue;
    best = counterpart;
    most_mended = better;
  }
  return best;
}

Effect effect_of(const Pairing& pairing, const Claim& claim, std::span<const OutputPair> outputs,
                 double unit) {
  const Data& own = pairing.fed.at(claim.name);
  const Data theirs = as_in_b(pairing.of_a.at(claim.counterpart.name), claim.counterpart, own);
  const NodeSet rest = pairing.b.descendants({claim.name});
  const auto run_on = [&](const Data& value) -> std::optional<NamedValues> {
    try {
      return pairing.b.run(rest, {{claim.name, value}}, among(pairing.fed, pairing.of_b));
    } catch (const InputError&) {
      return {};
    }
  };
  const std::optional<NamedValues> replaced = run_on(mended(own, theirs));
  if (!replaced) return {.is_compensated = true};
  const std::optional<NamedValues> as_it_is = run_on(own);

  Effect effect;
  double own_error = 0;
  double replaced_error = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [a, b] = outputs[i];
    if (!replaced->contains(b)) continue;
    const Data& truth = pairing.of_a.at(a);
    const double least = tensors_in(truth).empty() ? 0 : unit_of(tensors_in(truth).front());
    if (as_it_is && !is_changed(replaced->at(b), as_it_is->at(b), std::max(unit, least))) continue;
    effect.changed.push_back(i);
    own_error += as_it_is ? relative_error(truth, as_it_is->at(b)) : HUGE_VAL;
    replaced_error += relative_error(truth, replaced->at(b));
  }
  effect.is_compensated = replaced_error > kClearlyWorse * own_error;
  return effect;
}

}  // namespace ulpine::diff
