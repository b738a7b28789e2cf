#include "reference/engine/value.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"

namespace ulpine {

Value::Value(Tensor exact) : kind(Kind::tensor), dtype(exact.dtype()) {
  lanes.push_back(std::move(exact));
}

Value::Value(DType declared, std::vector<Tensor> all_lanes, Tensor flags)
    : kind(Kind::tensor), dtype(declared), lanes(std::move(all_lanes)), doubts(std::move(flags)) {}

Value Value::sequence(std::vector<Value> items) {
  Value value;
  value.kind = Kind::sequence;
  value.items = SharedList<Value>(std::move(items));
  return value;
}

Value to_value(const Data& data) {
  if (data.kind == Data::Kind::none) return {};
  if (data.kind == Data::Kind::tensor) return Value(data.tensor);
  return Value::sequence({data.items.begin(), data.items.end()});
}

Data to_data(const Value& value, size_t lane) {
  if (value.kind == Data::Kind::none) return {};
  if (value.kind == Data::Kind::tensor) return convert(value.lane(lane), value.dtype);
  std::vector<Tensor> items;
  items.reserve(value.items.size());
  for (const Value& item : value.items) items.push_back(convert(item.lane(lane), item.dtype));
  return Data(std::move(items));
}

Value constant(DType dtype, double value) { return constant(dtype, {}, std::span(&value, 1)); }

Value constant(DType dtype, Shape shape, std::span<const double> values) {
  const DType stored = is_float(dtype) ? DType::f64 : dtype;
  return {dtype, {Tensor::from_doubles(stored, std::move(shape), values)}};
}

Value with_doubt(Value value, Doubt doubt) {
  const int64_t flag = doubt;
  return with_doubts(std::move(value), Tensor::from_integers(DType::u8, {}, std::span(&flag, 1)));
}

Value with_doubts(Value value, const Tensor& flags) {
  if (!flags) return value;
  // Flags that are all clear would only slow down every operator that follows.
  const std::span all(flags.data<uint8_t>(), flags.size());
  if (std::ranges::none_of(all, std::identity())) return value;
  for (const Value& item : std::exchange(value.items, {})) {
    value.items.push_back(with_doubts(item, flags));
  }
  if (value.kind != Value::Kind::tensor) return value;
  const Tensor added = broadcast_to(flags, value.shape());
  if (!value.doubts) {
    value.doubts = added;
    return value;
  }
  Tensor both(DType::u8, value.shape());
  std::transform(added.data<uint8_t>(), added.data<uint8_t>() + added.size(),
                 value.doubts.data<uint8_t>(), both.data<uint8_t>(), std::bit_or<>());
  value.doubts = both;
  return value;
}

Tensor selection_doubts(const Value& value) {
  if (!value.noisy() && !value.doubts) return {};
  Tensor flags = Tensor::zeros(DType::u8, value.shape());
  auto* flag = flags.data<uint8_t>();
  if (value.doubts) std::memcpy(flag, value.doubts.bytes(), flags.byte_size());
  for_each_block(value.noisy() ? value.size() : 0, [&](int64_t first, int count) {
    const Block spread = read_spread(value, first, count);
    for (int i = 0; i < count; ++i) flag[first + i] |= spread[i] != 0 ? kChoice : 0;
  });
  return std::any_of(flag, flag + flags.size(), std::identity()) ? flags : Tensor();
}

Tensor spread_of(const Value& value) {
  return tabulate(value.shape(),
                  [&](int64_t first, int count) { return read_spread(value, first, count); });
}

}  // namespace ulpine
