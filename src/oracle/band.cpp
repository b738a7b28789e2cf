#include "oracle/band.h"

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

Band::Part part_of(const Value& value, const Context& context) {
  Band::Part part{value.dtype, value.reference(), {}, value.doubts};
  if (!is_float(value.dtype) && !value.noisy()) return part;
  part.sigma = tabulate(value.shape(), [&](int64_t first, int count) {
    Block sigma = read_spread(value, first, count);
    if (value.own_noise) sigma = max(sigma, read_block(value.own_noise, first, count));
    if (!is_float(value.dtype)) return sigma;
    return max(sigma,
               storage_noise(read_block(part.centre, first, count), context.format(value.dtype)));
  });
  return part;
}

}  // namespace

Band band_of(const Value& output, const Context& context) {
  Band band{.kind = output.kind, .path_uncertain = output.path_uncertain};
  if (output.kind == Value::Kind::tensor) band.parts.push_back(part_of(output, context));
  for (const Value& item : output.items) {
    band.parts.push_back(part_of(item, context));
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
  for (size_t i = 0; i < band.parts.size(); ++i) {
    Band::Part& part = band.parts[i];
    const Band::Part& more = round.parts.at(i);
    part.doubts = with_doubts(Value(part.dtype, {part.centre}, part.doubts), more.doubts).doubts;
    if (!part.sigma && !more.sigma) continue;
    part.sigma = tabulate(part.centre.shape(), [&](int64_t first, int count) {
      const Block before = part.sigma ? read_block(part.sigma, first, count) : Block(0);
      const Block added = more.sigma ? read_block(more.sigma, first, count) : Block(0);
      return sqrt((rounds * before * before + added * added) / (rounds + 1));
    });
  }
}

}  // namespace ulpine
