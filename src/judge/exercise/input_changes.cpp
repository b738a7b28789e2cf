#include "judge/exercise/input_changes.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace ulpine {
namespace {

// Attention over more tokens than this would make one try cost more than the whole search may.
constexpr double kLargestSize = 2048;
// A spread that keeps nearly every element on its centre's side of a threshold.
constexpr double kNarrow = 1.0 / 16;

class Lister {
 public:
  explicit Lister(const std::set<double>& thresholds) : thresholds_(thresholds) {}

  void add_flags(const Names& flags) {
    for (const std::string& flag : flags) {
      for (const double value : {0, 1}) add({flag}, {.centre = value, .spread = 0});
    }
  }

  void add_constants(const Names& inputs) {
    for (const std::string& input : inputs) {
      for (const double value : around_thresholds()) add({input}, {.centre = value, .spread = 0});
    }
  }

  // Draws around 0 come first: they keep both signs, which many faults need.
  void add_floats(const Names& inputs) {
    for (const double spread : {4.0, 0.25}) add(inputs, {.centre = 0, .spread = spread});
    for (const double centre : {2, -2}) add(inputs, {.centre = centre, .spread = 0.25});
    for (const double threshold : thresholds_) {
      const double size = std::abs(threshold);
      if (size == 0) continue;
      add(inputs, {.centre = 0, .spread = size});
      add(inputs, {.centre = 0, .spread = size * kNarrow});
      for (const double side : {1.25, 0.75}) {
        add(inputs, {.centre = threshold * side, .spread = size * kNarrow});
      }
    }
    for (const double size : {0.25, 16.0, 0x1p-8, 256.0}) {
      add(inputs, {.centre = 0, .spread = size});
      for (const double centre : {size, -size}) {
        add(inputs, {.centre = centre, .spread = size * kNarrow});
      }
    }
    add(inputs, {.centre = 0, .spread = 1, .alike_rows = true});
  }

  void add_size(const std::string& name, int64_t usual) {
    std::vector<double> sizes = around_thresholds();
    sizes.insert(sizes.end(), {4.0 * static_cast<double>(usual), 16, 17});
    // A decoder's first step has no past. Any other empty input would test nothing.
    const double least = mentions(name, {"past"}) ? 0 : 1;
    for (const double size : sizes) {
      if (size < least || size > kLargestSize || size == static_cast<double>(usual)) continue;
      changes.emplace_back([name, size](GivenInputs& given, Random&) { given.sizes[name] = size; });
    }
  }

  void add_lengths(const ValueInfo& input) {
    if (input.type.optional) add({input.name}, {.items = 0});
    if (!input.type.sequence) return;
    for (const double items : around_thresholds()) {
      if (items >= 1 && items <= kLargestSize)
        add({input.name}, {.items = static_cast<int64_t>(items)});
    }
  }

  // With no centre, the inputs are only drawn again.
  void add(const Names& inputs, Draw draw) {
    if (inputs.empty()) return;
    changes.emplace_back([inputs, draw](GivenInputs& given, Random& random) {
      for (const std::string& input : inputs) {
        (given.draws[input] = draw).sample = random.between(1, INT32_MAX);
      }
    });
  }

  std::vector<InputChange> changes;

 private:
  std::vector<double> around_thresholds() const {
    std::vector<double> values;
    const auto add_new = [&](double value) {
      if (std::ranges::count(values, value) == 0) values.push_back(value);
    };
    for (const double offset : {0, 1, -1}) {
      for (const double threshold : thresholds_) add_new(threshold + offset);
    }
    for (const double value : {0, 1, 2}) add_new(value);
    return values;
  }

  const std::set<double>& thresholds_;
};

}  // namespace

std::vector<InputChange> list_input_changes(const Model& model, const OurChoices& choices,
                                            const Names& inputs, const std::set<double>& thresholds,
                                            ConstantFloats constant_floats) {
  Names flags;
  Names integers;
  Names floats;
  const std::set<std::string_view> wanted(inputs.begin(), inputs.end());
  for (const auto& [name, type] : model.graph.inputs) {
    if (!wanted.contains(name)) continue;
    (type.dtype == DType::boolean ? flags
     : is_float(type.dtype)       ? floats
                                  : integers)
        .push_back(name);
  }
  Lister lister(thresholds);
  lister.add_flags(flags);
  for (const ValueInfo& input : model.graph.inputs) {
    if (wanted.contains(input.name)) lister.add_lengths(input);
  }
  lister.add(inputs, {});
  lister.add_constants(integers);
  lister.add_floats(floats);
  for (const auto& [name, size] : choices.sizes()) lister.add_size(name, size);
  for (size_t i = 0; floats.size() > 1 && i < floats.size(); ++i) lister.add_floats({floats[i]});
  if (constant_floats == ConstantFloats::allowed) lister.add_constants(floats);
  return std::move(lister.changes);
}

}  // namespace ulpine
