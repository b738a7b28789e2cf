// Mutations that bring an operand to its reader by another way, which an optimiser may shorten.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "ir/operator_table.h"
#include "ir/types.h"
#include "tools/mutate/kind.h"
#include "tools/mutate/seed_values.h"

namespace ulpine::mutate {
namespace {

// Zero if it is not known.
int64_t rank_at(const Site& site) {
  const Type type = site.type();
  return type.shape ? std::ssize(*type.shape) : 0;
}

Shape in_order(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool choose_perm(const Site& site, SeedValues&, Random& random, Mutation& mutation) {
  Shape perm = in_order(rank_at(site));
  for (int64_t i = std::ssize(perm) - 1; i > 0; --i) std::swap(perm[i], perm[random.between(0, i)]);
  if (std::ranges::is_sorted(perm)) std::ranges::reverse(perm);
  mutation.settings["perm"] = perm;
  return perm.size() > 1;
}

Name transpose_and_back(const Site& site, const Mutation& mutation, Patch& patch) {
  const auto* perm = mutation.find<Shape>("perm");
  Shape inverse = in_order(rank_at(site));
  if (perm == nullptr || perm->empty() || !std::ranges::is_permutation(*perm, inverse)) return {};
  for (size_t i = 0; i < perm->size(); ++i) inverse[(*perm)[i]] = static_cast<int64_t>(i);
  return patch.transpose(patch.transpose(site.edge(), *perm), inverse);
}

bool choose_shape(const Site& site, SeedValues&, Random& random, Mutation& mutation) {
  const std::optional<Shape> own = static_shape(site.type());
  if (!own) return false;
  int64_t left = element_count(*own);
  Shape shape;
  for (int64_t more = random.between(0, 3); more > 0; --more) {
    shape.push_back(std::gcd(left, random.between(1, 64)));
    left /= shape.back();
  }
  shape.push_back(left);
  mutation.settings["shape"] = shape;
  return true;
}

Name reshape_and_back(const Site& site, const Mutation& mutation, Patch& patch) {
  const auto* shape = mutation.find<Shape>("shape");
  const std::optional<Shape> own = static_shape(site.type());
  // To Reshape, a size of 0 means "as it was".
  if (shape == nullptr || !own ||
      std::ranges::any_of(*shape, [](int64_t size) { return size < 1; }) ||
      element_count(*shape) != element_count(*own)) {
    return {};
  }
  return patch.reshape(patch.reshape(site.edge(), *shape), *own);
}

bool choose_new_axis(const Site& site, SeedValues&, Random& random, Mutation& mutation) {
  mutation.settings["axis"] = random.between(0, rank_at(site));
  return true;
}

Name unsqueeze_and_back(const Site& site, const Mutation& mutation, Patch& patch) {
  const auto* axis = mutation.find<int64_t>("axis");
  if (axis == nullptr || *axis < 0 || *axis > rank_at(site)) return {};
  return patch.along("Squeeze", patch.along("Unsqueeze", site.edge(), {*axis}), {*axis});
}

// The new axis is the last, so that a size of 0, which means "as it was", stays 0.
Name reshape_to_own_shape(const Site& site, const Mutation&, Patch& patch) {
  // This hides sizes from ONNX's inference, which refuses a Resize whose count of sizes it lacks.
  const auto resizes = [](const Node& node) { return is_op(node, "Resize"); };
  if (rank_at(site) == 0 || std::ranges::any_of(site.piece.model().graph.nodes, resizes)) return {};
  return patch.add("Reshape", {patch.along("Unsqueeze", site.edge(), {rank_at(site)}),
                               patch.add("Shape", {site.edge()})});
}

bool choose_cut(const Site& site, SeedValues& values, Random& random, Mutation& mutation) {
  if (rank_at(site) == 0) return false;
  const int64_t axis = random.between(0, rank_at(site) - 1);
  const int64_t size = values.value(mutation.value).shape()[axis];
  if (size < 2) return false;
  mutation.settings["axis"] = axis;
  mutation.settings["at"] = random.between(0, 1) == 0 ? size / 2 : random.between(1, size - 1);
  return true;
}

struct Cut {
  int64_t axis;
  int64_t at;
  int64_t size;  // negative if it is dynamic
};

std::optional<Cut> cut_of(const Site& site, const Mutation& mutation) {
  const auto* axis = mutation.find<int64_t>("axis");
  const auto* at = mutation.find<int64_t>("at");
  if (axis == nullptr || at == nullptr || *axis < 0 || *axis >= rank_at(site) || *at < 1) {
    return std::nullopt;
  }
  return Cut{*axis, *at, (*site.type().shape)[*axis].size};
}

Name split_and_concat(const Site& site, const Mutation& mutation, Patch& patch) {
  const std::optional<Cut> cut = cut_of(site, mutation);
  if (!cut || cut->at >= cut->size) return {};
  return patch.add("Concat", patch.split(site.edge(), cut->axis, {cut->at, cut->size - cut->at}),
                   {{"axis", cut->axis}});
}

Name slice_and_concat(const Site& site, const Mutation& mutation, Patch& patch) {
  const std::optional<Cut> cut = cut_of(site, mutation);
  if (!cut) return {};
  return patch.add(
      "Concat",
      {patch.slice(site.edge(), cut->axis, 0, cut->at),
       patch.slice(site.edge(), cut->axis, cut->at, std::numeric_limits<int64_t>::max())},
      {{"axis", cut->axis}});
}

// It keeps its value as a default, so the mutant takes the seed's feed.
Name constant_to_input(const Site& site, const Mutation&, Patch& patch) {
  const Tensor value = site.piece.constant(site.edge());
  if (!value || site.piece.is_overridable(site.edge())) return {};
  const bool from_node = site.piece.producer(site.place, site.operand, "Constant") != nullptr;
  return from_node ? patch.constant(value) : site.edge();
}

Name input_to_constant(const Site& site, const Mutation&, Patch&) {
  return site.piece.is_overridable(site.edge()) ? site.edge() : Name();
}

constexpr auto kDetourKinds = std::to_array<Kind>({
    {"transpose_and_back", Effect::detour, transpose_and_back, choose_perm},
    {"reshape_and_back", Effect::detour, reshape_and_back, choose_shape},
    {"unsqueeze_and_back", Effect::detour, unsqueeze_and_back, choose_new_axis},
    {"reshape_to_own_shape", Effect::detour, reshape_to_own_shape},
    {"split_and_concat", Effect::detour, split_and_concat, choose_cut},
    {"slice_and_concat", Effect::detour, slice_and_concat, choose_cut},
    {"constant_to_input", Effect::to_input, constant_to_input},
    {"input_to_constant", Effect::to_constant, input_to_constant},
});

}  // namespace

std::span<const Kind> detour_kinds() { return kDetourKinds; }

}  // namespace ulpine::mutate
