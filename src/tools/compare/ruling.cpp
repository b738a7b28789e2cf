#include "tools/compare/ruling.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/types.h"
#include "oracle/oracle.h"
#include "reference/engine/blocks.h"
#include "tensor/float_format.h"
#include "tools/compare/loss.h"
#include "tools/compare/quantisation_noise.h"

namespace ulpine::diff {
namespace {

// Two results that agree this closely need no oracle, even where it could decide nothing.
constexpr double kRoundingsOfAgreement = 2;
// A relative error that 16 bits leave. It only chooses between `overflow` and `wrong`.
constexpr double kExplainedByRange = 0.02;

// Codes cannot take the place of A's values that are out of their range. So A's segment is fed what
// they can show.
Data expected_value(const Pairing& pairing, const Claim& claim, const NodeSet& a_nodes) {
  NamedValues clipped;
  for (const std::string& name : pairing.b.needs(claim.nodes)) {
    const auto pair = pairing.pairs.find(name);
    if (pair == pairing.pairs.end() || !pair->second.decodes()) continue;
    const Counterpart& source = pair->second;
    const Tensor& whole = pairing.of_a.at(source.name).tensor;
    const Tensor held = clamped(whole, source.grid->low, source.grid->high);
    if (held.bytes() != whole.bytes()) clipped[source.name] = convert(held, whole.dtype());
  }
  if (!clipped.empty()) clipped = pairing.a.run(a_nodes, clipped, among(pairing.of_a));
  const Data& theirs = pairing.of_a.at(claim.counterpart.name);
  Data expected = among(clipped, pairing.of_a)(claim.counterpart.name);
  if (expected.tensor.shape() != theirs.tensor.shape()) expected = theirs;
  if (const std::optional<Grid>& grid = claim.counterpart.grid) {
    expected = clamped(expected.tensor, grid->low, grid->high);
  }
  return expected;
}

// Whether A's segment gives B's value, once it is fed no more than B's types can hold.
bool is_due_to_range(const Pairing& pairing, const Claim& claim, const NodeSet& a_nodes,
                     const Tensor& got) {
  NamedValues held;
  for (const std::string& name : pairing.b.needs(claim.nodes)) {
    if (!pairing.rounded.contains(name)) continue;
    const std::string& source = pairing.pairs.at(name).name;
    const Tensor& whole = pairing.of_a.at(source).tensor;
    const double largest = largest_of(pairing.fed.at(name).tensor.dtype());
    const Tensor within = clamped(whole, -largest, largest);
    if (within.bytes() != whole.bytes()) held[source] = convert(within, whole.dtype());
  }
  if (held.empty()) return false;
  held = pairing.a.run(a_nodes, held, among(pairing.of_a));
  const Tensor value = among(held, pairing.of_a)(claim.counterpart.name).tensor;
  return value.shape() == got.shape() && loss_of(value, got).relative_rms() < kExplainedByRange;
}

// In each element, as one rounding of that unit would leave them.
bool agree_plainly(const Data& expected, const Data& got, double unit) {
  const auto agree = [unit](const Tensor& theirs, const Tensor& own) {
    if (!is_float(own.dtype())) return theirs.to_integers() == own.to_integers();
    const double largest = float_format(own.dtype()).largest;
    for (int64_t first = 0; first < own.size(); first += Block::kCapacity) {
      const int count = block_size(first, own.size());
      const Block a = read_block(theirs, first, count);
      const Block held = select(is_finite(a), min(max(a, -largest), largest), a);
      const Block error = abs(deviation(held, read_block(own, first, count)));
      const Block rounding = is_finite(error) & (error <= kRoundingsOfAgreement * unit * abs(held));
      if (any(!((error == 0) | rounding))) return false;
    }
    return true;
  };
  return std::ranges::equal(tensors_in(expected), tensors_in(got), agree);
}

bool would_wrap(const Tensor& tensor, DType to) {
  return tensor && !is_float(to) && tensor.dtype() != to &&
         convert(tensor, to).to_integers() != tensor.to_integers();
}

// The converter has rounded them, so they may be a little off.
Names make_narrow_weights_inputs(Model& model, std::vector<Data>& inputs, double unit) {
  Names names;
  std::erase_if(model.graph.initializers, [&](const Initializer& weight) {
    const DType dtype = weight.value.dtype();
    if (!is_float(dtype) || size_of(dtype) < 2 || float_format(dtype).unit_roundoff() <= unit)
      return false;
    model.graph.inputs.push_back({weight.name, type_of(weight.value)});
    inputs.emplace_back(weight.value);
    names.push_back(weight.name);
    return true;
  });
  return names;
}

Ruling ruling_from(const Judgement& judgement) {
  if (judgement.verdict == Verdict::ok || judgement.verdict == Verdict::wrong)
    return {judgement.verdict};
  const std::vector<UndecidedCount>& reasons = judgement.outputs.front().undecided_reasons;
  return {Verdict::inconclusive, reasons.empty() ? "" : reasons.front().reason};
}

bool follows_first_reading(Oracle& oracle, const Tensor& got) {
  const Acceptance::Part part = oracle.accepted().front().parts.front();
  bool follows = part.centre.shape() == got.shape();
  if (!follows) return false;
  visit_both(part.centre, got, [&](int64_t i, double centre, double value) {
    follows &= apart(centre, value) <= part.margin.data<double>()[i];
  });
  return follows;
}

// One model's segment, as the standard for the other model's value.
struct Witness {
  const Side& side;
  const NodeSet& nodes;
  const std::string& name;
  const NamedValues& values;
  Names rounded_inputs;
  bool first_reading_only = false;

  // `other_unit` is that of the other segment's types.
  Ruling judge(const Data& other, double other_unit, uint64_t seed) const {
    if (nodes.empty()) return {Verdict::wrong};
    const Slice part = side.cut(nodes, Names{name}, values);
    // Both values come from the reference, so an error that is very far out is no bad luck.
    OracleSettings settings{
        .seed = seed, .fallback = side.fallback(), .hasty = true, .rounded_inputs = rounded_inputs};
    const std::span got(&other, 1);
    try {
      Oracle oracle(part.subject->model(), part.inputs, settings);
      Ruling direct = ruling_from(oracle.judge(got));
      if (direct.verdict == Verdict::ok) {
        const bool strays =
            first_reading_only && other.tensor && !follows_first_reading(oracle, other.tensor);
        return {strays ? Verdict::wrong : Verdict::ok};
      }
      Model model = part.subject->model();
      std::vector<Data> inputs = part.inputs;
      const Names weights = make_narrow_weights_inputs(model, inputs, other_unit);
      if (weights.empty()) return direct;
      std::ranges::copy(weights, std::back_inserter(settings.rounded_inputs));
      const bool passes = Oracle(model, inputs, settings).judge(got).verdict == Verdict::ok;
      return passes ? Ruling() : direct;
    } catch (const InputError& error) {
      return {Verdict::inconclusive, error.what()};
    }
  }
};

}  // namespace

Ruling judge_claim(const Pairing& pairing, const Claim& claim) {
  const Counterpart& counterpart = claim.counterpart;
  const Data& theirs = pairing.of_a.at(counterpart.name);
  const Data& own = pairing.fed.at(claim.name);
  const Data got = as_in_a(own, counterpart, theirs);
  if (identical(theirs, got)) return {};
  const NodeSet a_nodes = pairing.segment_of_a(counterpart.name, pairing.sources_of(claim.nodes));
  const Data expected = expected_value(pairing, claim, a_nodes);
  const double a_unit = coarsest_unit(pairing.a, a_nodes, pairing.of_a);
  double b_unit = coarsest_unit(pairing.b, claim.nodes, pairing.fed);
  if (claim.nodes.empty() && own.tensor && is_float(own.tensor.dtype()))
    b_unit = float_format(own.tensor.dtype()).unit_roundoff();
  if (agree_plainly(expected, got, std::max(a_unit, b_unit))) return {};

  if (would_wrap(expected.tensor, got.tensor.dtype())) return {Verdict::overflow};

  const bool narrower = b_unit > std::max(a_unit, float_format(DType::f64).unit_roundoff());
  const bool loses_numbers = loss_of(expected, got).lost > 0;
  if (loses_numbers && narrower &&
      (a_unit > 0 || b_unit > float_format(DType::f32).unit_roundoff()))
    return {Verdict::overflow};
  if (got.tensor && !loses_numbers) {
    const auto verdict = judge_quantised(pairing, claim, a_nodes, expected.tensor, got.tensor);
    if (verdict == Verdict::inconclusive) {
      return {*verdict, "a quantised value on the way has no counterpart, and loses too much"};
    }
    if (verdict) return {*verdict};
  }

  Witness in_b{pairing.b, claim.nodes, claim.name, pairing.fed};
  std::ranges::copy_if(pairing.b.needs(claim.nodes), std::back_inserter(in_b.rounded_inputs),
                       [&](const std::string& name) { return pairing.rounded.contains(name); });
  // A backend may take any reading of the specification. A converter that settles on another than
  // the usual one changes what the model gives on the same backend.
  const Witness in_a{pairing.a,    a_nodes, counterpart.name,
                     pairing.of_a, {},      pairing.a.has_readings(a_nodes)};
  const auto by_a = [&] { return in_a.judge(as_in_b(got, {}, theirs), b_unit, pairing.seed); };
  const auto by_b = [&] {
    return in_b.judge(as_in_b(theirs, counterpart, own), a_unit, pairing.seed);
  };
  // That B's own segment is undecided at a pole does not excuse the pole.
  if (loses_numbers) return by_a();
  Ruling first = narrower ? by_b() : by_a();
  if (first.verdict == Verdict::ok) return first;
  const Ruling second = narrower ? by_a() : by_b();
  const Ruling& milder = second.verdict < first.verdict ? second : first;
  if (milder.verdict == Verdict::wrong && got.tensor &&
      is_due_to_range(pairing, claim, a_nodes, got.tensor))
    return {Verdict::overflow};
  return milder;
}

}  // namespace ulpine::diff
