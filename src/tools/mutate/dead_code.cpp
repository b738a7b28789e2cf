// MT-DLComp's mutations: junk, times a guard that is zero, is added to a live edge. Both are
// computed in float32 from a few elements of earlier values, so they suit any type and shape.
#include <algorithm>
#include <array>
#include <cmath>

#include "ir/types.h"
#include "tensor/float_format.h"
#include "tools/mutate/kind.h"
#include "tools/mutate/seed_values.h"

namespace ulpine::mutate {
namespace {

constexpr DType kFloat = DType::f32;
constexpr double kBound = 4;  // of what junk and guards are computed from
constexpr int64_t kLargestJunk = 1024;
constexpr int64_t kWidestLayer = 64;

constexpr std::array<std::string_view, 5> kJunks = {"Add", "Sub", "Mul", "Conv", "Dense"};
constexpr std::array<std::string_view, 5> kGuards = {"square", "bound", "sigmoid", "tanh",
                                                     "difference"};

Name number(Patch& patch, double value) { return patch.scalar(kFloat, value); }

// Multiples of 1/16 up to a half, in a pattern that the mutation's id decides.
Name weights(Patch& patch, const Shape& shape, int64_t id) {
  std::vector<double> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (static_cast<double>((7 * i + 5 * static_cast<size_t>(id)) % 17) - 8) / 16;
  }
  return patch.constant(Tensor::from_doubles(kFloat, shape, values));
}

// The first elements of `source` in that shape, each below kBound whatever the source holds.
Name tamed(Patch& patch, const Name& source, const Type& type, const Shape& shape) {
  const int64_t count = element_count(shape);
  const std::optional<Shape> known = static_shape(type);
  Name x = patch.reshape(source, {-1});
  x = patch.cast(patch.slice(x, 0, 0, count), type.dtype, kFloat);
  if (!known || element_count(*known) < count) {
    x = patch.add("Concat", {x, weights(patch, {count}, 0)}, {{"axis", int64_t{0}}});
    x = patch.slice(x, 0, 0, count);
  }
  if (shape.size() != 1) x = patch.reshape(x, shape);
  // Where came with opset 9. Comparisons are the only other operators that stop a NaN.
  if (patch.opset() < 9) {
    return patch.cast(patch.add("Greater", {x, number(patch, 0)}), DType::boolean, kFloat);
  }
  const Name small = patch.add("Less", {patch.add("Abs", {x}), number(patch, kBound)});
  return patch.add("Where", {small, x, number(patch, 1)});
}

Name junk_of(Patch& patch, const std::string& junk, const Name& x, const Shape& shape, int64_t id) {
  if (junk == "Conv" && shape.size() == 4) {
    const int64_t side = shape[1] > 4 ? 1 : 3;
    return patch.add(
        "Conv",
        {x, weights(patch, {shape[1], shape[1], side, side}, id), weights(patch, {shape[1]}, id)},
        {{"kernel_shape", Shape(2, side)}, {"pads", Shape(4, side / 2)}});
  }
  if (junk == "Dense" && shape.size() == 2) {
    const Name product = patch.add("MatMul", {x, weights(patch, {shape[1], shape[1]}, id)});
    return patch.add("Add", {product, weights(patch, {shape[1]}, id)});
  }
  if (junk != "Add" && junk != "Sub" && junk != "Mul") return {};
  return patch.add(junk, {x, weights(patch, {shape.back()}, id)});
}

// Each misses the step to a number other than zero by more than even bfloat16 can err.
Name universal_guard(Patch& patch, std::string_view form, const Name& a) {
  const auto beyond = [&](const Name& x, double limit) {
    return patch.add("Relu", {patch.add("Sub", {x, number(patch, limit)})});
  };
  if (form == "square") return beyond(patch.add("Neg", {patch.add("Mul", {a, a})}), 1);
  if (form == "bound") return beyond(patch.add("Abs", {a}), kBound + 1);
  if (form == "tanh") return beyond(patch.add("Tanh", {a}), 2);
  if (form == "sigmoid") {
    return patch.add("Floor", {patch.add("Mul", {patch.add("Sigmoid", {a}), number(patch, 0.5)})});
  }
  if (form != "difference") return {};
  // 2ab - (a^2 + b^2), which is -(a - b)^2 but for rounding.
  const Name b = patch.add("Relu", {a});
  const Name product = patch.add("Mul", {a, b});
  const Name squares = patch.add("Add", {patch.add("Mul", {a, a}), patch.add("Mul", {b, b})});
  return beyond(patch.add("Sub", {patch.add("Add", {product, product}), squares}), 2);
}

bool broadcasts_into(const Shape& shape, const Type& type) {
  return type.shape && type.shape->size() >= shape.size() &&
         std::equal(shape.rbegin(), shape.rend(), type.shape->rbegin(),
                    [](int64_t size, const Dim& dim) { return size == 1 || size == dim.size; });
}

// x - (+0) is x even where x is -0, which x + 0 is not.
Name join(Patch& patch, const Site& site, const Name& product, const Shape& shape) {
  const Type type = site.type();
  Name zero = patch.add("Abs", {product});
  if (!broadcasts_into(shape, type)) zero = patch.reduce_all("ReduceMax", zero);
  const DType dtype = type.dtype;
  if (dtype == DType::boolean)
    return patch.add("Or", {site.edge(), patch.cast(zero, kFloat, dtype)});
  // Narrow integers have no Sub before opset 14.
  const DType wide = is_float(dtype) || info(dtype).bits >= 32 ? dtype : DType::i32;
  const Name x = patch.cast(site.edge(), dtype, wide);
  return patch.cast(patch.add("Sub", {x, patch.cast(zero, kFloat, wide)}), wide, dtype);
}

bool can_read(const Site& site, const Name* source) {
  return source != nullptr && is_common(site.piece.type(*source).dtype, site.piece.opset()) &&
         site.piece.is_known_before(*source, site.place);
}

// `guard` is given what the junk is computed from.
Name add_dead_code(const Site& site, const Mutation& mutation, Patch& patch,
                   const std::function<Name(const Name&)>& guard) {
  const auto* junk = mutation.find<std::string>("junk");
  const auto* source = mutation.find<Name>("source");
  const auto* shape = mutation.find<Shape>("shape");
  const auto modest = [](int64_t size) { return size > 0 && size <= kLargestJunk; };
  if (junk == nullptr || shape == nullptr || shape->empty() || shape->size() > 4 ||
      !std::ranges::all_of(*shape, modest) || !modest(element_count(*shape)) ||
      !can_read(site, source) || !is_common(site.type().dtype, patch.opset())) {
    return {};
  }
  const Name x = tamed(patch, *source, site.piece.type(*source), *shape);
  const Name dead = junk_of(patch, *junk, x, *shape, mutation.id);
  const Name zero = guard(x);
  if (dead.empty() || zero.empty()) return {};
  return join(patch, site, patch.add("Mul", {dead, zero}), *shape);
}

Name build_universal(const Site& site, const Mutation& mutation, Patch& patch) {
  const auto* form = mutation.find<std::string>("guard");
  if (form == nullptr) return {};
  return add_dead_code(site, mutation, patch,
                       [&](const Name& x) { return universal_guard(patch, *form, x); });
}

Name build_per_input(const Site& site, const Mutation& mutation, Patch& patch) {
  const auto* watched = mutation.find<Name>("watched");
  const auto* window = mutation.find<Shape>("window");
  const auto* centre = mutation.find<double>("centre");
  const auto* margin = mutation.find<double>("margin");
  if (!can_read(site, watched) || window == nullptr || window->size() != 2 || centre == nullptr ||
      margin == nullptr || window->front() < 0 || window->back() <= window->front()) {
    return {};
  }
  return add_dead_code(site, mutation, patch, [&](const Name&) {
    const Statistic statistic{*watched, window->front(), window->back() - window->front()};
    const Name mean = add_mean(statistic, site.piece.type(*watched).dtype, patch);
    const Name distance = patch.add("Abs", {patch.add("Sub", {mean, number(patch, *centre)})});
    return patch.add("Relu", {patch.add("Sub", {distance, number(patch, *margin)})});
  });
}

template <typename Items>
const auto& any_one(const Items& items, Random& random) {
  return items[random.between(0, std::ssize(items) - 1)];
}

// Half of the time one that broadcasts into the edge, so that a compiler can fuse the two.
Shape choose_shape(std::string_view junk, const Type& edge, Random& random) {
  const bool alike = edge.shape && random.between(0, 1) == 0;
  const auto size = [&](size_t from_end, int64_t most, int64_t most_at_random) {
    if (!alike) return random.between(1, most_at_random);
    const size_t rank = edge.shape->size();
    const int64_t own = from_end <= rank ? (*edge.shape)[rank - from_end].size : 1;
    return own >= 1 && own <= most ? own : 1;
  };
  if (junk == "Dense") return {size(2, 16, 4), size(1, kWidestLayer, 16)};
  if (junk != "Conv") return {size(1, kLargestJunk, 32)};
  if (alike && random.between(0, 1) == 0) return {1, size(3, kWidestLayer, 4), 1, 1};
  return {1, size(3, 4, 4), size(2, 16, 6), size(1, 16, 6)};
}

// A backend that flushes these to zero would change them even by subtracting zero.
bool has_subnormal(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.dtype() == DType::f16) return false;
  const double normal = float_format(tensor.dtype()).smallest_normal;
  return std::ranges::any_of(tensor.to_doubles(),
                             [&](double x) { return x != 0 && std::abs(x) < normal; });
}

bool choose_junk(const Site& site, SeedValues& values, Random& random, Mutation& mutation) {
  if (has_subnormal(values.value(mutation.value))) return false;
  const std::string_view junk = any_one(kJunks, random);
  const Name* source = values.sources().empty() ? nullptr : &any_one(values.sources(), random);
  mutation.settings["junk"] = std::string(junk);
  mutation.settings["source"] = can_read(site, source) ? *source : mutation.value;
  mutation.settings["shape"] = choose_shape(junk, site.type(), random);
  return true;
}

bool choose_universal(const Site& site, SeedValues& values, Random& random, Mutation& mutation) {
  mutation.settings["guard"] = std::string(any_one(kGuards, random));
  return choose_junk(site, values, random, mutation);
}

bool choose_per_input(const Site& site, SeedValues& values, Random& random, Mutation& mutation) {
  const std::vector<Statistic>& all = values.statistics();
  // They are in the order of their sources, so those that the site can read come first.
  const auto late = std::ranges::partition_point(
      all, [&](const Statistic& statistic) { return can_read(site, &statistic.source); });
  if (late == all.begin()) return false;
  const Statistic& statistic = all[random.between(0, late - all.begin() - 1)];
  mutation.settings["watched"] = statistic.source;
  mutation.settings["window"] = Shape{statistic.start, statistic.start + statistic.count};
  mutation.settings["centre"] = statistic.centre;
  mutation.settings["margin"] = statistic.margin;
  return choose_junk(site, values, random, mutation);
}

constexpr auto kDeadCodeKinds = std::to_array<Kind>({
    {kUniversal, Effect::dead_code, build_universal, choose_universal},
    {kPerInput, Effect::dead_code, build_per_input, choose_per_input},
});

}  // namespace

std::span<const Kind> dead_code_kinds() { return kDeadCodeKinds; }

}  // namespace ulpine::mutate
