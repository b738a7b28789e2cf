#include "tools/compare/quantisation_noise.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/operator_table.h"
#include "oracle/comparison.h"
#include "oracle/stages.h"
#include "reference/engine/blocks.h"
#include "tensor/float_format.h"
#include "tools/compare/loss.h"

namespace ulpine::diff {
namespace {

constexpr int kDithers = 16;
// One dither can pass a tensor whose error is at most this many times the noise, in the root mean
// square and in the largest element.
constexpr double kPlainlyNoise = 1.5;
constexpr double kPlainlyNoiseAtMost = 2.5;
// Codes that all err by half a step reach sqrt(3), and quantisers that compensate a little more.
constexpr double kMostNoise = 2.5;
// Where few codes decide the whole tensor, its noise varies from dither to dither.
constexpr double kSpreads = 8;
// An element's sigma, from few dithers, is at least this share of the tensor's.
constexpr double kLeastShare = 0.25;
constexpr double kFloatRoundings = 4;

// One model's segment, with the operands to dither.
struct Dithering {
  Dithering(const Side& side, const NodeSet& nodes, const NamedValues& values,
            const KnownCodes& shared)
      : side(side), nodes(nodes), values(values) {
    for (const size_t place : nodes) {
      const Node& node = side.node(place);
      if (node.inputs.empty()) continue;
      // Integers that are computed and then cast are exact, whatever their type.
      const Tensor& first = node.inputs[0].empty() ? Tensor() : values.at(node.inputs[0]).tensor;
      if (is_op(node, "Cast") && side.varies(node.inputs[0]) && !is_float(first.dtype())) continue;
      std::vector<Data> read;
      read.reserve(node.inputs.size());
      for (const std::string& name : node.inputs)
        read.push_back(name.empty() ? Data() : values.at(name));
      std::vector<size_t> places = newly_quantised(node, read, shared);
      // Beside a step of a byte, the rounding of float32 sums is nothing.
      const auto is_byte = [&](size_t i) { return size_of(read[i].tensor.dtype()) == 1; };
      if (is_op(node, "DequantizeLinear") && std::ranges::any_of(places, is_byte))
        sums = Side::Sums::rough;
      if (!places.empty()) operands[&node] = std::move(places);
    }
  }

  Data run(const std::string& name, Random& random) const {
    const auto edit = [&](const Node& node, std::vector<Data>& read) {
      const auto found = operands.find(&node);
      if (found == operands.end()) return;
      for (const size_t i : found->second) read[i] = dithered(node, read[i].tensor, random);
    };
    return side.run(nodes, {}, among(values), edit, sums).at(name);
  }

  // Whether it may have lost more than steps. `known` are codes whose range has been allowed for.
  bool clips(const Names& known) const {
    return std::ranges::any_of(nodes, [&](size_t place) {
      const Node& node = side.node(place);
      return std::ranges::count(known, node.outputs.front()) == 0 &&
             may_have_clipped(side, node, among(values));
    });
  }

  const Side& side;
  const NodeSet& nodes;
  const NamedValues& values;
  std::map<const Node*, std::vector<size_t>> operands;
  Side::Sums sums = Side::Sums::exact;
};

// What quantisation does to each element, summed over the dithers.
class NoiseEstimate {
 public:
  NoiseEstimate(int64_t size, double grid_step)
      : squares_(size), of_grid_(std::pow(kRoundingInSteps * grid_step, 2)) {}

  void begin_dither() { totals_.push_back(0); }

  void add(const Tensor& plain, const Tensor& moved, double scale) {
    for (int64_t first = 0; first < plain.size(); first += Block::kCapacity) {
      const int count = block_size(first, plain.size());
      const Block errors =
          scale * (read_block(plain, first, count) - read_block(moved, first, count));
      const Block added = select(is_finite(errors), errors * errors, 0);
      const std::span<double> sums = std::span(squares_).subspan(first, count);
      const Block now = load(std::span<const double>(sums)) + added;
      store(now, sums);
      largest_square_ = std::max(largest_square_, largest(now));
      totals_.back() += total(added);
    }
  }

  double sigma(int64_t i) const { return std::sqrt(squares_[i] / dithers() + of_grid_); }
  double largest_sigma() const { return std::sqrt(largest_square_ / dithers() + of_grid_); }
  double rms() const { return rms_of(std::reduce(totals_.begin(), totals_.end()) / dithers()); }

  double spread_of_rms() const {
    double sum = 0;
    for (const double total : totals_) sum += std::pow(rms_of(total) - rms(), 2);
    return std::sqrt(sum / dithers());
  }

 private:
  double dithers() const { return static_cast<double>(totals_.size()); }
  double rms_of(double total) const {
    return std::sqrt(total / static_cast<double>(squares_.size()) + of_grid_);
  }

  std::vector<double> squares_;
  std::vector<double> totals_;
  double of_grid_;
  double largest_square_ = 0;
};

bool has_wrong_elements(const NoiseEstimate& noise, const Tensor& expected, const Tensor& got,
                        double rounding, double typical) {
  const Tensor centre = convert(expected, DType::f64);
  const Tensor sigma(DType::f64, expected.shape());
  const double least = kLeastShare * noise.rms();
  for (int64_t i = 0; i < sigma.size(); ++i) {
    const double size = std::abs(centre.data<double>()[i]);
    sigma.data<double>()[i] =
        std::max(noise.sigma(i), least) + rounding * (typical + (std::isfinite(size) ? size : 0));
  }
  const Band band{.kind = Data::Kind::tensor, .parts = {{DType::f64, centre, sigma}}};
  const Criteria criteria{.limit = kStages[kLastStage].limit, .wide_bands_decide = true};
  return compare_with_band({}, band, convert(got, DType::f64), criteria).wrong > 0;
}

}  // namespace

double coarsest_unit(const Side& side, const NodeSet& nodes, const NamedValues& values) {
  double unit = 0;
  for (const size_t place : nodes) {
    for (const Names* names : {&side.reads(place), &side.node(place).outputs}) {
      for (const std::string& name : *names) {
        if (name.empty()) continue;
        for (const Tensor& tensor : tensors_in(values.at(name))) {
          if (is_float(tensor.dtype()) && size_of(tensor.dtype()) > 1)
            unit = std::max(unit, float_format(tensor.dtype()).unit_roundoff());
        }
      }
    }
  }
  return unit;
}

std::optional<Verdict> judge_quantised(const Pairing& pairing, const Claim& claim,
                                       const NodeSet& a_nodes, const Tensor& expected,
                                       const Tensor& got) {
  const Counterpart& counterpart = claim.counterpart;
  const Dithering in_b(pairing.b, claim.nodes, pairing.fed, pairing.codes_of_a);
  const Dithering in_a(pairing.a, a_nodes, pairing.of_a, pairing.codes_of_b);
  if (in_b.operands.empty() && in_a.operands.empty() && !counterpart.decodes()) return {};

  const Loss loss = loss_of(expected, got);
  const auto size = static_cast<double>(expected.size());
  const double error = std::sqrt(loss.noise / size);
  const double typical = std::sqrt(loss.signal / size);
  const double rounding =
      kFloatRoundings * std::max(coarsest_unit(pairing.b, claim.nodes, pairing.fed),
                                 coarsest_unit(pairing.a, a_nodes, pairing.of_a));
  // An index or a flag does not move in proportion to the dither.
  const double scale = is_float(expected.dtype()) ? kRoundingInSteps : 1;
  const Data& theirs = pairing.of_a.at(counterpart.name);
  NoiseEstimate noise(expected.size(), counterpart.decodes() ? counterpart.grid->scale : 0);
  Random random(pairing.seed);
  const auto dither = [&] {
    noise.begin_dither();
    for (const Dithering* segment : {&in_b, &in_a}) {
      if (segment->operands.empty()) continue;
      const bool is_b = segment == &in_b;
      const Data moved = segment->run(is_b ? claim.name : counterpart.name, random);
      if (moved.tensor.size() != expected.size()) refuse("a step changes a shape");
      noise.add(is_b ? got : theirs.tensor,
                (is_b ? as_in_a(moved, counterpart, theirs) : moved).tensor, scale);
    }
  };
  // Several products in a row can bury the signal, and with it any fault.
  const auto passed = [&] {
    const auto products = std::ranges::count_if(
        claim.nodes, [&](size_t place) { return is_product(pairing.b.node(place)); });
    return products > 1 && kMostNoise * noise.rms() > typical ? Verdict::inconclusive : Verdict::ok;
  };
  try {
    dither();
    if (error <= kPlainlyNoise * noise.rms() &&
        loss.max_abs_error <= kPlainlyNoiseAtMost * noise.largest_sigma()) {
      return passed();
    }
    for (int i = 1; i < kDithers; ++i) dither();
  } catch (const InputError&) {
    return Verdict::inconclusive;  // the codes decide a shape or an index
  }
  const double allowed =
      std::max(kMostNoise * noise.rms(), noise.rms() + kSpreads * noise.spread_of_rms());
  if (error <= allowed + rounding * typical &&
      !has_wrong_elements(noise, expected, got, rounding, typical)) {
    return passed();
  }
  Names allowed_for;
  if (counterpart.decodes()) allowed_for = {claim.name};
  if (counterpart.grid && !counterpart.decodes()) allowed_for = pairing.b.maker(claim.name)->inputs;
  const bool clips = (!in_b.operands.empty() && in_b.clips(allowed_for)) ||
                     (!in_a.operands.empty() && in_a.clips({}));
  return clips ? Verdict::inconclusive : Verdict::wrong;
}

}  // namespace ulpine::diff
