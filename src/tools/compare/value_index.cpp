#include "tools/compare/value_index.h"

#include <algorithm>
#include <numeric>

#include "tools/compare/loss.h"

namespace ulpine::diff {
namespace {

constexpr int64_t kProbes = 192;
// Of axes longer than 1. Five have 120 orders.
constexpr size_t kMostPermutedAxes = 5;
// Nearer than this, a match is no chance, and no transposition is looked for.
constexpr double kCloseMatch = 0.2;
// A value and its Relu are the same once both are clipped. The one that needs no clipping wins.
constexpr double kWeightOfClipping = 1e-3;

// The same places, in A's order of elements, for all tensors of one size.
std::vector<double> probe(const Tensor& tensor, const Shape& permutation = {}) {
  const Shape& shape = tensor.shape();
  std::vector<double> probes(std::min(kProbes, tensor.size()));
  for (int64_t i = 0; i < std::ssize(probes); ++i) {
    int64_t place = tensor.size() <= kProbes ? i : static_cast<int64_t>(mix(0, i) % tensor.size());
    int64_t source = permutation.empty() ? place : 0;
    for (size_t axis = permutation.size(); axis-- > 0;) {
      const int64_t from = permutation[axis];
      source += place % shape[from] * element_count(std::span(shape).subspan(from + 1));
      place /= shape[from];
    }
    probes[i] = tensor.double_at(source);
  }
  return probes;
}

double probed_distance(std::span<const double> theirs, std::span<const double> own, double low,
                       double high) {
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    const double a = std::isfinite(theirs[i]) ? std::clamp(theirs[i], low, high) : theirs[i];
    const double error = apart(a, own[i]);
    errors += error * error;
    if (std::isfinite(a)) squares += a * a;
  }
  return errors == 0 ? 0 : errors < squares ? std::sqrt(errors / squares) : 1;
}

std::vector<Shape> other_orders(const Shape& shape) {
  Shape moved;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) moved.push_back(axis);
  }
  std::vector<Shape> orders;
  while (moved.size() <= kMostPermutedAxes && std::ranges::next_permutation(moved).found) {
    Shape& order = orders.emplace_back(shape.size());
    for (size_t axis = 0, next = 0; axis < shape.size(); ++axis) {
      order[axis] = shape[axis] > 1 ? moved[next++] : static_cast<int64_t>(axis);
    }
  }
  return orders;
}

}  // namespace

ValueIndex::ValueIndex(const Side& side, const NamedValues& values) {
  const auto add = [&](const std::string& name) {
    if (!side.varies(name)) return;
    const Tensor& tensor = values.at(name).tensor;
    if (tensor.size() == 0) return;
    places_[name] = by_size_[tensor.size()].size();
    by_size_[tensor.size()].push_back({name, is_float(tensor.dtype()), probe(tensor)});
  };
  for (const ValueInfo& input : side.graph().inputs) add(input.name);
  for (const size_t place : side.live()) std::ranges::for_each(side.node(place).outputs, add);
}

std::vector<const ValueIndex::Entry*> ValueIndex::entries_of(
    int64_t size, const std::optional<Names>& only) const {
  const auto same_size = by_size_.find(size);
  if (same_size == by_size_.end()) return {};
  const std::vector<Entry>& all = same_size->second;
  std::vector<const Entry*> entries;
  if (!only) {
    for (const Entry& entry : all) entries.push_back(&entry);
    return entries;
  }
  for (const std::string& name : *only) {
    const auto place = places_.find(name);
    if (place != places_.end() && place->second < all.size() && all[place->second].name == name)
      entries.push_back(&all[place->second]);
  }
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  return entries;
}

std::vector<Match> ValueIndex::matches(const Tensor& own, const std::optional<Grid>& grid,
                                       bool permutes, const std::optional<Names>& only) const {
  const bool decodes = grid && grid->holds_codes;
  std::vector<const Entry*> entries;
  std::vector<Match> found;
  for (const Entry* entry : entries_of(own.size(), only)) {
    if (entry->is_float != is_float(own.dtype()) && !(decodes && entry->is_float)) continue;
    entries.push_back(entry);
    found.push_back({{entry->name, {}, entry->is_float ? grid : std::nullopt}, HUGE_VAL});
  }
  const double largest = largest_of(own.dtype());
  const auto try_order = [&](const Shape& order, double worst) {
    const std::vector<double> raw = probe(own, order);
    std::vector<double> real = raw;
    if (decodes) {
      for (double& value : real) value = (value - grid->zero) * grid->scale;
    }
    for (size_t i = 0; i < found.size(); ++i) {
      const Entry& entry = *entries[i];
      double distance =
          probed_distance(entry.probes, entry.is_float ? real : raw, -largest, largest);
      if (grid && entry.is_float) {
        distance = std::lerp(probed_distance(entry.probes, real, grid->low, grid->high), distance,
                             kWeightOfClipping);
      }
      if (distance >= std::min(found[i].distance, worst)) continue;
      found[i].distance = distance;
      found[i].counterpart.permutation = order;
    }
  };
  try_order({}, HUGE_VAL);
  const auto is_close = [](const Match& match) { return match.distance < kCloseMatch; };
  if (!permutes || found.empty() || std::ranges::any_of(found, is_close)) return found;
  for (const Shape& order : other_orders(own.shape())) try_order(order, kCloseMatch);
  return found;
}

}  // namespace ulpine::diff
