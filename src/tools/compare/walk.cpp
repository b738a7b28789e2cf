#include "tools/compare/walk.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/resources.h"
#include "ir/operator_table.h"
#include "tools/compare/evidence.h"
#include "tools/compare/quantisation_noise.h"
#include "tools/compare/ruling.h"
#include "tools/compare/suspects.h"

namespace ulpine::diff {
namespace {

// A value that is further from its best match is not judged against it.
constexpr double kNearMatch = 0.5;
// The probes cannot tell matches apart whose distances are within this factor.
constexpr double kTie = 1.25;
// In steps. The end of a range need not be exactly the bound of the Clip that it stands for.
constexpr double kSameInRange = 0.01;
// Of squared errors: a difference that a longer segment changes by less than half is no artefact.
constexpr double kPersists = 0.25;
// In dB. Sums in float32 lose some 40 dB less than this, and so do not disturb it.
constexpr double kFinestRoughLoss = 80;

class Walk {
 public:
  Walk(Pairing& pairing, std::vector<OutputPair> outputs, const WalkSettings& settings)
      : pairing_(pairing),
        b_(pairing.b),
        outputs_(std::move(outputs)),
        settings_(settings),
        index_(pairing.a, pairing.of_a),
        search_(pairing, index_) {
    for (const OutputPair& names : outputs_) {
      outputs_of_b_[names.b].push_back(result_.outputs.size());
      result_.outputs.push_back(output_of(pairing, names));
    }
  }

  Comparison run() {
    for (const OutputPair& names : outputs_) {
      if (b_.maker(names.b) == nullptr) examine_output(names.b);
    }
    for (const size_t place : b_.live()) {
      if (!settings_.all && all_outputs_differ()) break;
      if (!feed(place)) break;
      for (const std::string& name : b_.node(place).outputs) {
        if (name.empty() || spoiled_.contains(name)) continue;
        if (outputs_of_b_.contains(name)) {
          examine_output(name);
        } else if (b_.varies(name) && pairing_.fed.at(name).tensor.size() > 0) {
          examine_inner(name);
        }
      }
    }
    measure_effects();
    for (OutputLoss& output : result_.outputs) {
      if (output.verdict != Verdict::ok) continue;
      if (!output.problem.empty() || !output.loss || output.loss->lost > 0) {
        output.verdict = Verdict::inconclusive;
        note(fmt::format(
            "each segment agrees, but B's own run loses the shape or a number of \"{}\"",
            output.name));
      }
    }
    return std::move(result_);
  }

  // B stopped at that node in its own run, on inputs that A takes.
  Comparison fail_at(size_t place, const std::string& why) {
    const Node& node = b_.node(place);
    const Side& a = pairing_.a;
    const auto same = std::ranges::find(a.graph().nodes, node.label(), &Node::label);
    Difference difference{.b = place_of(b_, node.outputs.front(), {place}),
                          .problem = "B cannot run: " + why};
    if (same != a.graph().nodes.end()) {
      difference.a =
          place_of(a, same->outputs.front(), {static_cast<size_t>(same - a.graph().nodes.begin())});
    }
    result_.differences.push_back(std::move(difference));
    for (OutputLoss& output : result_.outputs) output.verdict = Verdict::wrong;
    return std::move(result_);
  }

 private:
  bool all_outputs_differ() const {
    return std::ranges::all_of(result_.outputs, is_finding, &OutputLoss::verdict);
  }

  void note(std::string text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(std::move(text));
  }

  // Says whether the node could run.
  bool feed(size_t place) {
    const Node& node = b_.node(place);
    const auto is_unchanged = [&](const std::string& name) {
      const Tensor& fed = pairing_.fed.at(name).tensor;
      return fed && fed.bytes() == pairing_.of_b.at(name).tensor.bytes();
    };
    if (std::ranges::all_of(b_.reads(place), is_unchanged)) {
      for (const std::string& name : node.outputs) {
        if (!name.empty()) pairing_.fed[name] = pairing_.of_b.at(name);
      }
      return true;
    }
    try {
      b_.run_node(place, among(pairing_.fed), pairing_.fed);
      return true;
    } catch (const InputError& error) {
      note(fmt::format("B cannot run on A's values: {}", error.what()));
      for (OutputLoss& output : result_.outputs)
        output.verdict = std::max(output.verdict, Verdict::inconclusive);
      return false;
    }
  }

  bool any_node(const NodeSet& nodes, bool (*test)(const Node&)) const {
    return std::ranges::any_of(nodes, [&](size_t place) {
      return b_.varies(b_.node(place).outputs.front()) && test(b_.node(place));
    });
  }

  // Codes that are only dequantised again are paired after that.
  std::optional<Grid> grid_to_pair_by(const std::string& name) const {
    const auto dequantises = [&](size_t place) { return b_.node(place).op == "DequantizeLinear"; };
    const bool waits = is_kind(*b_.maker(name), OpKind::quantization) &&
                       std::ranges::all_of(b_.readers(name), dequantises);
    return waits ? std::nullopt : grid_of(b_, name, among(pairing_.fed));
  }

  // The likeliest first. Among ties that is the one of the same name, or else the first free one.
  std::vector<const Match*> best_of(const std::vector<Match>& matches,
                                    const std::string& name) const {
    if (matches.empty()) return {};
    const double least = std::ranges::min_element(matches, {}, &Match::distance)->distance;
    std::vector<const Match*> tied;
    for (const Match& match : matches) {
      if (match.distance <= kTie * least && least < kNearMatch) tied.push_back(&match);
    }
    const Shape& shape = pairing_.fed.at(name).tensor.shape();
    std::ranges::stable_sort(tied, {}, [&](const Match* match) {
      const std::string& other = match->counterpart.name;
      return std::tuple(other != name, pairing_.of_a.at(other).tensor.shape() != shape,
                        pairing_.taken.contains(other));
    });
    return tied;
  }

  // A conversion gives the value that it read, or one that its range makes of that, as of a Relu.
  // No neighbour may take their place, however near it is.
  const Match* converted_from(const std::vector<Match>& matches, const NodeSet& nodes) const {
    const Names sources = pairing_.sources_of(nodes);
    const auto changes = [](const Node& node) { return !is_conversion(node); };
    if (sources.size() != 1 || any_node(nodes, changes)) return nullptr;
    const auto source = std::ranges::find(
        matches, sources.front(), [](const Match& match) { return match.counterpart.name; });
    if (source == matches.end() || source->distance >= kNearMatch) return nullptr;
    const Match* best = &*source;
    const std::optional<Grid>& grid = source->counterpart.grid;
    const auto in_range = [&](const Match& match) {
      return clamped(pairing_.of_a.at(match.counterpart.name).tensor, grid->low, grid->high);
    };
    for (const Match& match : matches) {
      const Node* maker = pairing_.a.maker(match.counterpart.name);
      const bool bounds = maker != nullptr && facts_of(*maker).has(kClamps);
      if (bounds && grid && match.counterpart.grid && match.distance < best->distance &&
          loss_of(in_range(*source), in_range(match)).max_abs_error <= kSameInRange * grid->scale)
        best = &match;
    }
    return best;
  }

  struct Rejection {
    std::string counterpart;  // empty if none was judged
    Ruling ruling;
  };

  // Nothing if the value agrees with the likeliest match, which is then its counterpart.
  std::optional<Rejection> try_likeliest(const std::string& name, const NodeSet& nodes,
                                         const std::vector<Match>& matches) {
    const Data own = pairing_.fed.at(name);
    std::vector<const Match*> best = best_of(matches, name);
    if (const Match* source = converted_from(matches, nodes)) best.insert(best.begin(), source);
    if (best.empty()) return Rejection{};
    const auto same = std::ranges::find_if(best, [&](const Match* match) {
      const Data& theirs = pairing_.of_a.at(match->counterpart.name);
      return match->distance == 0 && identical(theirs, as_in_a(own, match->counterpart, theirs));
    });
    const Claim claim{name, nodes, (same == best.end() ? best.front() : *same)->counterpart};
    if (same == best.end()) {
      Ruling ruling = judge(claim);
      if (ruling.verdict != Verdict::ok)
        return Rejection{claim.counterpart.name, std::move(ruling)};
    }
    accept(claim);
    return {};
  }

  void examine_inner(const std::string& name) {
    const NodeSet nodes = pairing_.segment_of_b(name);
    const Tensor own = pairing_.fed.at(name).tensor;
    const std::optional<Grid> grid = grid_to_pair_by(name);
    // A transposition that B got wrong must not be explained by another.
    const bool permutes = any_node(nodes, computes) || is_conversion(*b_.maker(name));
    // To look through all of a deep model for each value would take quadratic time.
    const std::optional<Names> near = nearest_values(pairing_, name, nodes);
    if (near && !try_likeliest(name, nodes, index_.matches(own, grid, permutes, near))) return;
    const std::vector<Match> plausible =
        plausible_matches(pairing_, name, nodes, index_.matches(own, grid, permutes));
    const std::optional<Rejection> rejected = try_likeliest(name, nodes, plausible);
    if (!rejected) return;
    const std::optional<Counterpart> found = search_.find(name, nodes, plausible);
    if (!found) return;
    const Claim claim{name, nodes, *found};
    const Ruling ruling = rejected->counterpart == found->name ? rejected->ruling : judge(claim);
    if (ruling.verdict == Verdict::ok) accept(claim);
    if (is_finding(ruling.verdict)) weigh(claim, ruling.verdict);
  }

  // An inner difference counts only if it reaches an output, and nothing makes up for it.
  void weigh(const Claim& claim, Verdict verdict) {
    const bool overflows = verdict == Verdict::overflow;
    const double unit = overflows ? coarsest_unit(b_, claim.nodes, pairing_.fed) : 0;
    const Effect effect = effect_of(pairing_, claim, outputs_, unit);
    if (effect.is_compensated) return;
    if (effect.changed.empty()) {
      if (harmless_++ == 0) {
        note(fmt::format("B's \"{}\" differs from A's, with no effect on the outputs", claim.name));
      }
      return accept(claim);
    }
    result_.differences.push_back(difference_of(pairing_, claim, verdict));
    for (const size_t i : effect.changed) {
      result_.outputs[i].verdict = std::max(result_.outputs[i].verdict, verdict);
    }
    if (!overflows) return accept(claim);
    // B's type cannot hold A's value, so nothing after it can be judged.
    for (const size_t place : b_.descendants({claim.name})) {
      spoiled_.insert(b_.node(place).outputs.begin(), b_.node(place).outputs.end());
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Verdict& output = result_.outputs[i].verdict;
      if (spoiled_.contains(outputs_[i].b)) output = std::max(output, verdict);
    }
  }

  void examine_output(const std::string& name) {
    std::optional<Claim> accepted;
    for (const size_t i : outputs_of_b_.at(name)) {
      const Data& theirs = pairing_.of_a.at(outputs_[i].a);
      const Data own = pairing_.fed.at(name);
      Claim claim{name, pairing_.segment_of_b(name), {outputs_[i].a}};
      const std::string problem = mismatch_of(theirs, own);
      Ruling ruling{Verdict::wrong};
      if (problem.empty()) {
        if (own.tensor && is_float(own.tensor.dtype()))
          claim.counterpart.grid = grid_of(b_, name, among(pairing_.fed));
        ruling = judge(claim);
        // Inside, the largest number may stand for a mask. An output is read as it is.
        if (ruling.verdict == Verdict::ok && own.tensor && !claim.counterpart.grid &&
            loss_of(theirs, theirs).largest > largest_of(own.tensor.dtype())) {
          ruling = {Verdict::overflow};
        }
        accepted = claim;
      }
      if (is_finding(ruling.verdict)) {
        result_.differences.push_back(difference_of(pairing_, claim, ruling.verdict, problem));
      } else if (ruling.verdict == Verdict::inconclusive) {
        note(fmt::format("\"{}\" is undecided{}{}", outputs_[i].a,
                         ruling.reason.empty() ? "" : ", because ", ruling.reason));
      }
      result_.outputs[i].verdict = std::max(result_.outputs[i].verdict, ruling.verdict);
    }
    if (accepted && b_.varies(name) && b_.maker(name) != nullptr) accept(*accepted);
  }

  // A value that was paired by its contents alone may have been taken for a neighbour within its
  // noise, as a product is for the same plus a small bias. So before an alarm on nodes that A does
  // not have as they are, the segment is judged again from the values before.
  Ruling judge(const Claim& claim) {
    Ruling ruling = judge_claim(pairing_, claim);
    if (ruling.verdict != Verdict::wrong) return ruling;
    Claim longer{claim.name, with_loose_segments(claim.nodes), claim.counterpart};
    if (longer.nodes == claim.nodes || mirrors(pairing_, claim)) return ruling;
    NamedValues again;
    try {
      again = b_.run(longer.nodes, {}, among(pairing_.fed));
    } catch (const InputError&) {
      return ruling;
    }
    if (!mismatch_of(again.at(claim.name), pairing_.fed.at(claim.name)).empty()) return ruling;
    const Data& theirs = pairing_.of_a.at(claim.counterpart.name);
    const Data before = as_in_a(pairing_.fed.at(claim.name), claim.counterpart, theirs);
    const Data after = as_in_a(again.at(claim.name), claim.counterpart, theirs);
    const bool persists = loss_of(before, after).noise < kPersists * loss_of(theirs, before).noise;
    // Codes may equal the wrong value of A because an operand of theirs was clipped away.
    if (persists && any_node(claim.nodes, computes)) return ruling;
    const auto exchange = [&] {
      for (auto& [name, value] : again) std::swap(value, pairing_.fed.at(name));
    };
    exchange();
    Ruling second = judge_claim(pairing_, longer);
    exchange();
    return second.verdict == Verdict::ok || (second.verdict == Verdict::inconclusive && !persists)
               ? second
               : ruling;
  }

  NodeSet with_loose_segments(NodeSet nodes) const {
    for (const std::string& name : b_.needs(nodes)) {
      if (const auto loose = loose_.find(name); loose != loose_.end())
        nodes = unite(nodes, loose->second);
    }
    return nodes;
  }

  void accept(const Claim& claim) {
    const Counterpart& counterpart = claim.counterpart;
    const Data& theirs = pairing_.of_a.at(counterpart.name);
    Data& fed = pairing_.fed.at(claim.name);
    const bool computed = any_node(claim.nodes, computes);
    if (settings_.measures && theirs.tensor && is_float(theirs.tensor.dtype()) &&
        (computed || counterpart.grid)) {
      result_.layers.push_back(layer_of(pairing_, claim));
      if (settings_.effects > 0) own_values_.push_back(as_in_a(fed, counterpart, theirs));
    }
    const Data replacement = as_in_b(theirs, counterpart, fed);
    const bool exact = identical(replacement, fed);
    const bool differs =
        !result_.differences.empty() && result_.differences.back().b.value == claim.name;
    if (!computed) {
      NodeSet longer = with_loose_segments(claim.nodes);
      if (longer != claim.nodes) loose_[claim.name] = std::move(longer);
    }
    if (computed && (!exact || counterpart.grid) && !differs && counterpart.name != claim.name)
      loose_.try_emplace(claim.name, claim.nodes);
    if (!exact) fed = replacement;
    if (fed.tensor && size_of(fed.tensor.dtype()) < size_of(theirs.tensor.dtype()) &&
        is_float(fed.tensor.dtype())) {
      pairing_.rounded.insert(claim.name);
    }
    pairing_.codes_of_b.add(fed);
    pairing_.pairs[claim.name] = counterpart;
    pairing_.taken.insert(counterpart.name);
  }

  void measure_effects() {
    std::vector<size_t> order(own_values_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return result_.layers[i].own.sqnr_db(); });
    order.resize(std::min(order.size(), settings_.effects));
    run_concurrently(order.size(), settings_.overlap, [&](size_t turn) {
      const size_t i = order[turn];
      LayerLoss& layer = result_.layers[i];
      if (layer.own.noise == 0) return;
      const auto effect = [&](Side::Sums sums) {
        return loss_at_outputs(pairing_, layer.a, own_values_[i], sums);
      };
      const auto is_coarse = [](const Loss& loss) {
        return std::isfinite(loss.noise) && loss.sqnr_db() < kFinestRoughLoss;
      };
      if (is_coarse(layer.own)) layer.effect = effect(Side::Sums::rough);
      if (!layer.effect || !is_coarse(*layer.effect)) layer.effect = effect(Side::Sums::exact);
    });
  }

  Pairing& pairing_;
  const Side& b_;
  std::vector<OutputPair> outputs_;
  std::map<std::string, std::vector<size_t>> outputs_of_b_;  // their places
  const WalkSettings& settings_;
  ValueIndex index_;
  CounterpartSearch search_;
  std::map<std::string, NodeSet> loose_;  // with the nodes that computed each
  std::set<std::string> spoiled_;
  std::vector<Data> own_values_;  // of the layers, in A's shapes
  int harmless_ = 0;
  Comparison result_;
};

}  // namespace

Comparison walk(const Side& a, const Side& b, const Interface& interface,
                std::span<const Data> a_inputs, std::span<const Data> b_inputs,
                const WalkSettings& settings) {
  Pairing pairing{a, b, settings.seed, a.start(a_inputs), b.start(b_inputs)};
  pairing.fed = pairing.of_b;
  for (size_t i = 0; i < b_inputs.size(); ++i) {
    const std::string& name = b.graph().inputs[i].name;
    const size_t place = interface.inputs[i];
    pairing.taken.insert((pairing.pairs[name] = {a.graph().inputs[place].name}).name);
    if (b_inputs[i].tensor && is_float(b_inputs[i].tensor.dtype()) &&
        !identical(b_inputs[i], a_inputs[place])) {
      pairing.rounded.insert(name);
    }
  }
  std::optional<Side::Stop> failure;
  run_concurrently(2, settings.overlap, [&](size_t side) {
    if (side == 0) pairing.of_a = a.run(a.live(), pairing.of_a, {});
    if (side == 1) failure = b.run_as_far_as_possible(pairing.of_b);
  });
  for (const auto& [name, value] : pairing.of_a) pairing.codes_of_a.add(value);
  for (const auto& [name, value] : pairing.of_b) {
    if (!b.varies(name) || b.maker(name) == nullptr) pairing.codes_of_b.add(value);
  }
  std::vector<OutputPair> outputs;
  outputs.reserve(interface.outputs.size());
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    outputs.push_back({a.graph().outputs[i].name, b.graph().outputs[interface.outputs[i]].name});
  }
  Walk through(pairing, std::move(outputs), settings);
  Comparison result = failure ? through.fail_at(failure->place, failure->why) : through.run();
  for (Difference& difference : result.differences)
    difference.inputs.assign(a_inputs.begin(), a_inputs.end());
  return result;
}

}  // namespace ulpine::diff
