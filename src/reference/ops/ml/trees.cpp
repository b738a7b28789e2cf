// Ensembles of decision trees, in both of their encodings.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/ml/scores.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

// In the order in which TreeEnsemble numbers them.
enum class Test : uint8_t { at_most, below, at_least, above, equal, unequal, member, leaf };
constexpr auto kTestNames = std::to_array<std::string_view>(
    {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "", "LEAF"});
constexpr auto kAggregates = std::to_array<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"});
constexpr auto kTransforms =
    std::to_array<std::string_view>({"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});

struct TreeNode {
  Test test = Test::leaf;
  int64_t feature = 0;
  std::vector<double> splits;  // one, or the members
  bool nan_passes = false;
  size_t if_true = 0, if_false = 0;
  std::vector<std::pair<int64_t, double>> votes;  // of a leaf: a target and its weight

  bool passes(double x) const {
    if (std::isnan(x)) return nan_passes || test == Test::unequal;
    switch (test) {
      case Test::at_most: return x <= splits[0];
      case Test::below: return x < splits[0];
      case Test::at_least: return x >= splits[0];
      case Test::above: return x > splits[0];
      default: return (std::ranges::count(splits, x) > 0) != (test == Test::unequal);
    }
  }
};

struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<size_t> roots;
};

template <typename List>
List with_entries(List list, size_t count, std::string_view name) {
  if (list.size() != count) refuse("{} has {} entries, not {}", name, list.size(), count);
  return list;
}

Shape list_of(const Call& call, const std::string& name, size_t count) {
  return with_entries(call.ints_attribute(name), count, name);
}

std::vector<double> numbers_of(const Call& call, const std::string& name, size_t count) {
  return with_entries(numbers_attribute(call, name), count, name);
}

// What both encodings say alike of the nodes that test.
std::vector<TreeNode> test_nodes(const Call& call, const std::string& splits) {
  const Shape features = call.ints_attribute("nodes_featureids");
  const std::vector<double> values = numbers_of(call, splits, features.size());
  const Shape missing = call.ints_attribute("nodes_missing_value_tracks_true");
  std::vector<TreeNode> nodes;
  nodes.reserve(features.size());
  for (size_t i = 0; i < features.size(); ++i)
    nodes.push_back({{}, features[i], {values[i]}, i < missing.size() && missing[i] != 0});
  return nodes;
}

// The older encoding, in which the attributes of the votes begin with `prefix`.
Forest forest_by_ids(const Call& call, const std::string& prefix) {
  Forest forest{test_nodes(call, "nodes_values")};
  const size_t count = forest.nodes.size();
  const Shape trees = list_of(call, "nodes_treeids", count);
  const Shape ids = list_of(call, "nodes_nodeids", count);
  const Shape yes = list_of(call, "nodes_truenodeids", count);
  const Shape no = list_of(call, "nodes_falsenodeids", count);
  const auto modes =
      with_entries(call.required<std::vector<std::string>>("nodes_modes"), count, "nodes_modes");
  std::map<std::pair<int64_t, int64_t>, size_t> places;
  std::set<int64_t> begun;
  for (size_t i = 0; i < count; ++i) {
    places[{trees[i], ids[i]}] = i;
    if (begun.insert(trees[i]).second) forest.roots.push_back(i);
  }
  const auto place = [&](int64_t tree, int64_t id) {
    const auto found = places.find({tree, id});
    if (found == places.end()) refuse("tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    TreeNode& node = forest.nodes[i];
    const auto name = std::ranges::find(kTestNames, modes[i]);
    if (name == kTestNames.end()) refuse("\"{}\" is no mode of a node", modes[i]);
    node.test = static_cast<Test>(name - kTestNames.begin());
    if (node.test == Test::leaf) continue;
    node.if_true = place(trees[i], yes[i]);
    node.if_false = place(trees[i], no[i]);
  }
  const Shape targets = call.ints_attribute(prefix + "_ids");
  const Shape voting_trees = list_of(call, prefix + "_treeids", targets.size());
  const Shape leaves = list_of(call, prefix + "_nodeids", targets.size());
  const std::vector<double> weights = numbers_of(call, prefix + "_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i)
    forest.nodes[place(voting_trees[i], leaves[i])].votes.emplace_back(targets[i], weights[i]);
  return forest;
}

Forest forest_by_places(const Call& call) {
  Forest forest{test_nodes(call, "nodes_splits")};
  const size_t count = forest.nodes.size();
  const Shape targets = call.ints_attribute("leaf_targetids");
  const std::vector<double> weights = numbers_of(call, "leaf_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i)
    forest.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  const auto place = [&](int64_t index, bool is_leaf) {
    if (index < 0 || static_cast<size_t>(index) >= (is_leaf ? targets.size() : count))
      refuse("there is no {} {}", is_leaf ? "leaf" : "node", index);
    return index + (is_leaf ? count : 0);
  };
  for (const int64_t root : call.ints_attribute("tree_roots"))
    forest.roots.push_back(place(root, false));
  const std::vector<double> modes = numbers_of(call, "nodes_modes", count);
  const Shape yes = list_of(call, "nodes_truenodeids", count);
  const Shape no = list_of(call, "nodes_falsenodeids", count);
  const Shape yes_ends = list_of(call, "nodes_trueleafs", count);
  const Shape no_ends = list_of(call, "nodes_falseleafs", count);
  const std::vector<double> members = numbers_attribute(call, "membership_values");
  auto next = members.begin();
  for (size_t i = 0; i < count; ++i) {
    TreeNode& node = forest.nodes[i];
    if (!(modes[i] >= 0 && modes[i] < static_cast<double>(Test::leaf)))
      refuse("{} is no mode of a node", modes[i]);
    node.test = static_cast<Test>(modes[i]);
    node.if_true = place(yes[i], yes_ends[i] != 0);
    node.if_false = place(no[i], no_ends[i] != 0);
    if (node.test != Test::member) continue;
    const auto end = std::find_if(next, members.end(), [](double x) { return std::isnan(x); });
    node.splits.assign(next, end);
    next = end == members.end() ? end : end + 1;
  }
  return forest;
}

// One sample's features.
struct Features {
  std::span<const double> values, spreads;
  const uint8_t* doubts;  // null if there are none
};

// Adds to `doubts` whatever could lead to another leaf.
const TreeNode& leaf_for(const Forest& forest, size_t at, const Features& x, uint8_t& doubts) {
  for (size_t depth = 0; depth <= forest.nodes.size(); ++depth) {
    const TreeNode& node = forest.nodes[at];
    if (node.test == Test::leaf) return node;
    if (node.feature < 0 || node.feature >= std::ssize(x.values))
      refuse("it tests feature {} of {}", node.feature, x.values.size());
    const double value = x.values[node.feature];
    if (x.doubts != nullptr) doubts |= x.doubts[node.feature];
    for (const double split : node.splits) {
      if (std::abs(value - split) < kReach * x.spreads[node.feature]) doubts |= kChoice;
    }
    // One flag is said to decide for NaN, and yet NaN differs from every number.
    if (std::isnan(value) && node.test == Test::unequal && !node.nan_passes) doubts |= kUnspecified;
    at = node.passes(value) ? node.if_true : node.if_false;
  }
  refuse("one of its trees has a cycle");
}

// [samples, targets]. A target without votes has 0.
Value aggregate_votes(Call& call, const Forest& forest, int64_t targets, std::string_view how,
                      DType dtype) {
  Context& context = call.context;
  if (std::ranges::count(kAggregates, how) == 0) refuse("\"{}\" is no aggregate_function", how);
  const bool sums = how == "SUM" || how == "AVERAGE";
  const Value x =
      as_held(context, feature_rows(call, is_float(call[0].dtype) ? call[0].dtype : DType::f32));
  const int64_t samples = x.shape()[0], width = x.shape()[1];
  const int64_t terms = sums ? std::ssize(forest.roots) : 1;
  const std::vector<double> values = x.reference().to_doubles();
  const std::vector<double> spreads = spread_of(x).to_doubles();
  const Tensor votes = Tensor::zeros(DType::f64, {samples, targets, terms});
  const Tensor doubts = Tensor::zeros(DType::u8, {samples, 1});
  for (int64_t sample = 0; sample < samples; ++sample) {
    const Features own{std::span(values).subspan(sample * width, width),
                       std::span(spreads).subspan(sample * width, width),
                       x.doubts ? x.doubts.data<uint8_t>() + sample * width : nullptr};
    std::vector<bool> voted(targets);
    for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
      const TreeNode& leaf =
          leaf_for(forest, forest.roots[tree], own, doubts.data<uint8_t>()[sample]);
      for (const auto& [target, weight] : leaf.votes) {
        if (target < 0 || target >= targets)
          refuse("it votes for target {} of {}", target, targets);
        double& vote =
            votes.data<double>()[(sample * targets + target) * terms + (sums ? tree : 0)];
        vote = sums || !voted[target] ? vote + weight
               : how == "MIN"         ? std::min(vote, weight)
                                      : std::max(vote, weight);
        voted[target] = true;
      }
    }
  }
  const Value total =
      (how == "AVERAGE" ? reduce_mean : reduce_sum)(context, Value(dtype, {votes}), Shape{2});
  return with_doubts(reshape(total, {samples, targets}), doubts);
}

Value plus_base(Call& call, const Value& scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  if (std::ssize(base) != scores.shape()[1]) lack("base_values of another length than the scores");
  return add(call.context, scores, constant(scores.dtype, {std::ssize(base)}, base));
}

Value tree_regressor(Call& call) {
  const Value scores =
      aggregate_votes(call, forest_by_ids(call, "target"), call.required<int64_t>("n_targets"),
                      call.string_attribute("aggregate_function", "SUM"), DType::f32);
  return transform_scores(call, plus_base(call, scores, numbers_attribute(call, "base_values")));
}

Values tree_classifier(Call& call) {
  const auto& labels = call.required<Shape>("classlabels_int64s");
  const std::vector<double> base = numbers_attribute(call, "base_values");
  Value scores =
      aggregate_votes(call, forest_by_ids(call, "class"), std::ssize(labels), "SUM", DType::f32);
  // Exporters give two classes one score, that of the second, whatever id they file it under. The
  // text knows nothing of that, nor of whether it is a chance or a margin.
  const Shape ids = call.ints_attribute("class_ids");
  const bool has_one_score = labels.size() == 2 && base.size() < 2 && !ids.empty() &&
                             std::ranges::count(ids, ids.front()) == std::ssize(ids);
  enum Form : size_t { kUsual, kOther, kAsWritten };
  const size_t form = has_one_score
                          ? ask(call, "one score for two classes is",
                                {"a chance unless a weight is negative",
                                 "a margin unless a weight is negative", "that of its own class"})
                          : kAsWritten;
  if (form == kAsWritten) {
    scores =
        plus_base(call, scores, has_one_score && !base.empty() ? std::vector{base[0], 0.0} : base);
  } else {
    const auto is_negative = [](double weight) { return weight < 0; };
    const bool like_chances =
        std::ranges::none_of(numbers_attribute(call, "class_weights"), is_negative);
    const bool is_final = call.string_attribute("post_transform", "NONE") == "NONE";
    scores = both_classes(call.context, plus_base(call, slice(scores, 1, ids.front(), 1), base),
                          is_final && like_chances == (form == kUsual));
  }
  return {best_labels(call, scores, labels), transform_scores(call, scores)};
}

Value tree_ensemble(Call& call) {
  const auto named = [&](std::span<const std::string_view> names, const char* name, int64_t usual) {
    const int64_t code = call.int_attribute(name, usual);
    if (code < 0 || code >= std::ssize(names)) refuse("{} is {}", name, code);
    return names[code];
  };
  const Value scores =
      aggregate_votes(call, forest_by_places(call), call.required<int64_t>("n_targets"),
                      named(kAggregates, "aggregate_function", 1), call[0].dtype);
  return transform_scores(call, scores, named(kTransforms, "post_transform", 0));
}

}  // namespace

void add_tree_kernels(KernelTable& table) {
  table.add(in_ml("TreeEnsemble"), tree_ensemble);
  table.add(in_ml("TreeEnsembleRegressor"), tree_regressor);
  table.add_multi(in_ml("TreeEnsembleClassifier"), tree_classifier);
}

}  // namespace ulpine
