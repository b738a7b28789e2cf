#include "oracle/band.h"

#include "oracle/patterns.h"
#include "reference/engine/blocks.h"

namespace ulpine {
namespace {

// However it was reached, a result is rounded when it is stored.
Block storage_noise(const Block& value, const Format& format) {
  const Block size = abs(value);
  const Block subnormal =
      (size < format.stored.smallest_normal) & (size > 0) & (format.flushes ? 1 : 0);
  const Block rounds = (!fits_mantissa(value, format.stored.mantissa_bits)) | subnormal;
  return select(rounds & is_finite(size), max(0.5 * format.unit * size, format.least_noise), 0);
}

void measure_slices(const Value& value, Band::Part& part) {
  const size_t shadows = value.lanes.size() - 1;
  const auto terms = [&](int64_t first, int count, std::span<Block> gain_and_mean) {
    const Block tested = is_tested_together(part, first, count);
    const Block exact = read_block(part.centre, first, count);
    for (size_t i = 0; i < shadows; ++i) {
      const Block error = read_block(value.lanes[i + 1], first, count) - exact;
      gain_and_mean[2 * i] = select(tested, error * exact, 0);
      gain_and_mean[2 * i + 1] = select(tested, error, 0);
    }
  };
  const std::vector<SliceSums> sums = sum_slices(value.shape(), 2 * shadows, terms);
  for (size_t i = 0; i < sums.size(); ++i) {
    blend(i % 2 == 0 ? part.shadow_gains : part.shadow_means, 1, sums[i],
          1.0 / static_cast<double>(shadows), true);
  }
}

// Where either knows nothing, nothing is known.
void merge_ranges(Band::Part& part, const Band::Part& more) {
  if (!part.least || !more.least) {
    part.least = part.most = {};
    return;
  }
  const Band::Part before = part;
  const auto merged = [&](Tensor Band::Part::* end, Block (*outer)(const Block&, const Block&)) {
    return tabulate(part.centre.shape(), [&](int64_t first, int count) {
      const auto read = [&](const Tensor& tensor) { return read_block(tensor, first, count); };
      const Block known =
          (read(before.least) < read(before.most)) & (read(more.least) < read(more.most));
      return select(known, outer(read(before.*end), read(more.*end)), 0);
    });
  };
  part.least = merged(&Band::Part::least, min);
  part.most = merged(&Band::Part::most, max);
}

Candidates either_of(const Candidates& first, const Candidates& second) {
  if (!first || !second) return {};
  return std::make_shared<Candidates::element_type>([=](int64_t element, int64_t value) {
    return (*first)(element, value) || (*second)(element, value);
  });
}

Tensor sigma_of(const Value& value, const Context& context) {
  const bool is_pooled = value.own_noise && value.own_noise.dtype() == DType::f32;
  if (is_pooled) return value.own_noise;
  return tabulate(value.shape(), [&](int64_t first, int count) {
    Block sigma = read_spread(value, first, count);
    if (value.own_noise) sigma = max(sigma, read_block(value.own_noise, first, count));
    if (!is_float(value.dtype)) return sigma;
    return max(sigma, storage_noise(read_block(value.reference(), first, count),
                                    context.format(value.dtype)));
  });
}

Band::Part part_of(const Value& value, const Context& context, bool measures_slices) {
  Band::Part part{
      .dtype = value.dtype,
      .centre = value.reference(),
      .doubts = value.doubts,
      .least = value.least,
      .most = value.most,
      .candidates = value.candidates,
      .has_infinities = context.leeway.platform <= Platform::cuda && size_of(value.dtype) > 1};
  if (!is_float(value.dtype) && !value.noisy()) return part;
  part.sigma = sigma_of(value, context);
  if (!is_float(value.dtype) || size_of(value.dtype) < 2) return part;
  const Format format = context.format(value.dtype);
  part.unit = format.unit;
  // Wider types are sharp enough if all of their errors are taken to be shared, unless the band of
  // a transform hides a gain.
  const bool is_wide = format.narrow() || context.leeway.allows(kIndirectConvolution);
  if (measures_slices && is_wide && value.noisy() && value.size() >= kSmallestSlice) {
    measure_slices(value, part);
  }
  return part;
}

}  // namespace

Band band_of(const Value& output, const Context& context, bool measures_slices) {
  Band band{.kind = output.kind, .path_uncertain = output.path_uncertain};
  if (output.kind == Value::Kind::tensor)
    band.parts.push_back(part_of(output, context, measures_slices));
  for (const Value& item : output.items) {
    band.parts.push_back(part_of(item, context, measures_slices));
    band.path_uncertain |= item.path_uncertain;
  }
  return band;
}

Band band_around(const Data& data) {
  Band band{.kind = data.kind};
  if (data.kind == Data::Kind::tensor) band.parts.push_back({data.tensor.dtype(), data.tensor});
  for (const Tensor& item : data.items) band.parts.push_back({item.dtype(), item});
  return band;
}

void merge(Band& band, const Band& round, int rounds) {
  band.path_uncertain |= round.path_uncertain;
  if (band.overflow_node.empty()) band.overflow_node = round.overflow_node;
  if (band.doubt_node.empty()) band.doubt_node = round.doubt_node;
  for (size_t i = 0; i < band.parts.size(); ++i) {
    Band::Part& part = band.parts[i];
    const Band::Part& more = round.parts.at(i);
    part.doubts = with_doubts(Value(part.dtype, {part.centre}, part.doubts), more.doubts).doubts;
    merge_ranges(part, more);
    part.wraps_here &= more.wraps_here;
    part.candidates = either_of(part.candidates, more.candidates);
    if (part.shadow_gains.empty() || more.shadow_gains.empty()) {
      part.shadow_gains = part.shadow_means = {};
    } else {
      const double share = 1.0 / (rounds + 1);
      blend(part.shadow_gains, 1 - share, more.shadow_gains, share, false);
      blend(part.shadow_means, 1 - share, more.shadow_means, share, false);
    }
    if (!part.sigma && !more.sigma) continue;
    part.sigma = tabulate(part.centre.shape(), [&](int64_t first, int count) {
      const Block before = part.sigma ? read_block(part.sigma, first, count) : Block(0);
      const Block added = more.sigma ? read_block(more.sigma, first, count) : Block(0);
      return sqrt((rounds * before * before + added * added) / (rounds + 1));
    });
  }
}

}  // namespace ulpine
