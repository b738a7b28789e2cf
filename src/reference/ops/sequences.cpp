// Sequences and optionals.

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/movement/slicing.h"

namespace ulpine {
namespace {

const Value& sequence_of(const Call& call) {
  if (call.inputs.empty() || call.inputs[0].kind != Value::Kind::sequence) {
    refuse("its first operand must be a sequence");
  }
  return call.inputs[0];
}

Values copy_items(const Value& sequence) { return {sequence.items.begin(), sequence.items.end()}; }

// Operand `index` as a position from the front, at most `last`, which is also the default.
int64_t position(Call& call, size_t index, int64_t last) {
  const int64_t length = std::ssize(sequence_of(call).items);
  const int64_t given = call.has(index) ? call.integer(index) : last;
  if (given < -length || given > last) {
    refuse("position {} is out of range for a sequence of {}", given, length);
  }
  return given < 0 ? given + length : given;
}

Value construct(Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) require_same_type(call[0], call[i]);
  return Value::sequence({call.inputs.begin(), call.inputs.end()});
}

Value length(Call& call) {
  return Value(index_table({}, [&](int64_t) { return std::ssize(sequence_of(call).items); }));
}

Value item_at(Call& call) {
  const auto& items = sequence_of(call).items;
  if (!call.has(1)) refuse("it has no position");
  return items[position(call, 1, std::ssize(items) - 1)];
}

Value insert(Call& call) {
  Value sequence = sequence_of(call);
  const int64_t end = std::ssize(sequence.items);
  if (end != 0) require_same_type(sequence.items[0], call[1]);
  const int64_t at = position(call, 2, end);
  if (at == end) {
    sequence.items.push_back(call[1]);
    return sequence;
  }
  Values items = copy_items(sequence);
  items.insert(items.begin() + at, call[1]);
  return Value::sequence(std::move(items));
}

Value erase(Call& call) {
  Value sequence = sequence_of(call);
  const int64_t last = std::ssize(sequence.items) - 1;
  const int64_t at = position(call, 1, last);
  if (at == 0 || at == last) {
    at == last ? sequence.items.pop_back() : sequence.items.pop_front();
    return sequence;
  }
  Values items = copy_items(sequence);
  items.erase(items.begin() + at);
  return Value::sequence(std::move(items));
}

Value concat_from_sequence(Call& call) {
  Values items = copy_items(sequence_of(call));
  const int64_t axis = call.required<int64_t>("axis");
  if (items.empty()) refuse("its sequence is empty");
  if (call.flag("new_axis")) return stack(std::move(items), axis);
  return concat(items, resolve_axis(axis, items.front().rank()));
}

Value split_to_sequence(Call& call) {
  const Value& x = call[0];
  const int64_t axis = resolve_axis(call.int_attribute("axis", 0), x.rank());
  if (call.has(1) && call[1].rank() != 0) return Value::sequence(split(x, axis, call.integers(1)));

  const int64_t whole = x.shape()[axis];
  const int64_t each = call.has(1) ? call.integer(1) : 1;
  if (each < 1) refuse("it cannot split into parts of {}", each);
  if (whole / each > kMostIterations) {
    refuse("its sequence passes the limit of {} items", kMostIterations);
  }
  std::vector<int64_t> sizes(whole / each, each);
  if (whole % each != 0) sizes.push_back(whole % each);
  Values parts = split(x, axis, sizes);
  if (!call.has(1) && !call.flag("keepdims", true)) {
    for (Value& part : parts) part = reshape(part, replace_axis(x.shape(), axis, {}));
  }
  return Value::sequence(std::move(parts));
}

bool has_element(const Call& call) {
  return !call.inputs.empty() && call.inputs[0].kind != Value::Kind::none;
}

Value optional_element(Call& call) {
  if (!has_element(call)) refuse("its optional is empty");
  return call.inputs[0];
}

}  // namespace

void add_sequence_kernels(KernelTable& table) {
  table.add("SequenceEmpty", [](Call&) { return Value::sequence({}); });
  table.add("SequenceLength", length);
  table.add("SequenceConstruct", construct);
  table.add("SequenceAt", item_at);
  table.add("SequenceInsert", insert);
  table.add("SequenceErase", erase);
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("SplitToSequence", split_to_sequence);
  table.add("Optional", [](Call& call) { return call.inputs.empty() ? Value() : call.inputs[0]; });
  table.add("OptionalGetElement", optional_element);
  table.add("OptionalHasElement", [](Call& call) {
    return Value(Tensor::from_integers(DType::boolean, {}, Shape{has_element(call) ? 1 : 0}));
  });
}

}  // namespace ulpine
