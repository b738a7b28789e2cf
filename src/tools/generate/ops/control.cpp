#include <memory>

#include "tools/generate/step.h"

// Bodies are held together by Identity and Add, whatever operators the options name.
namespace ulpine::generation {
namespace {

Sketch& add_node(Builder& builder, const char* op, std::vector<std::string> inputs,
                 const Sketch& like) {
  Sketch& result = builder.add({.dtype = like.dtype, .shape = like.shape, .bounds = like.bounds});
  builder.nodes().push_back({.op = op, .inputs = std::move(inputs), .outputs = {result.name}});
  return result;
}

// One or two nodes after `start`, which keep its type and shape.
Sketch& add_chain(Step& s, Sketch& start) {
  Sketch* last = &start;
  for (int64_t count = s.between(1, 2); count > 0; --count) {
    Sketch* next = last->offered ? s.builder.follow(*last, true, true) : nullptr;
    if (next != nullptr) last = next;
  }
  return last != &start ? *last : add_node(s.builder, "Identity", {start.name}, start);
}

// Its bounds are not known until the body is complete, so other nodes may not read it.
Sketch& body_input(Step& s, DType dtype, Shape shape) {
  return s.builder.add(
      {.dtype = dtype, .shape = std::move(shape), .role = Sketch::Role::foreign, .offered = false});
}

void set_body(Step& s, const char* name, Builder::Mark start,
              std::initializer_list<const Sketch*> inputs,
              std::initializer_list<const Sketch*> outputs) {
  Graph body = s.builder.enclose(start);
  for (const Sketch* value : inputs) body.inputs.push_back({value->name, value->type()});
  for (const Sketch* value : outputs) body.outputs.push_back({value->name, value->type()});
  s.node.attributes[name] = std::make_shared<const Graph>(std::move(body));
}

bool branch(Step& s) {
  s.node.inputs.clear();
  s.operand(DType::boolean, s.chance(0.7) ? Shape{} : Shape{1});
  Bounds bounds = s.x.bounds;
  bool offered = true;
  for (const char* name : {"then_branch", "else_branch"}) {
    const Builder::Mark start = s.builder.mark();
    const Sketch& result = add_chain(s, s.x);
    bounds = hull(bounds, result.bounds);
    offered &= result.offered;
    set_body(s, name, start, {}, {&result});
  }
  return offered && s.gives(s.x.shape, bounds);
}

// Adds a function of x to the carried value, and stacks the sums.
bool loop(Step& s) {
  const int64_t trips = s.between(1, 3);
  s.node.inputs.clear();
  s.scalar(DType::i64, trips);
  s.scalar(DType::boolean, 1);
  s.node.inputs.push_back(s.x.name);

  const Builder::Mark start = s.builder.mark();
  Sketch& trip = body_input(s, DType::i64, {});
  Sketch& going = body_input(s, DType::boolean, {});
  Sketch& carried = body_input(s, s.x.dtype, s.x.shape);
  const Sketch& term = add_chain(s, s.x);
  Sketch& sum = add_node(s.builder, "Add", {carried.name, term.name}, carried);
  Sketch& stacked = add_node(s.builder, "Identity", {sum.name}, sum);
  Sketch& still_going = add_node(s.builder, "Identity", {going.name}, going);
  set_body(s, "body", start, {&trip, &going, &carried}, {&still_going, &sum, &stacked});

  const Bounds bounds = s.x.bounds + summed(term.bounds, trips);
  Shape stack = s.x.shape;
  stack.insert(stack.begin(), trips);
  return s.gives(s.x.shape, bounds) && s.gives(stack, bounds);
}

// A running sum of a function of the slices of x.
bool scan(Step& s) {
  const int64_t axis = s.axis();
  const int64_t length = s.x.shape[axis];
  Shape shape = s.x.shape;
  shape.erase(shape.begin() + axis);
  const Bounds initial = s.operand(s.x.dtype, shape).bounds;
  s.swap_operands();

  const Builder::Mark start = s.builder.mark();
  Sketch& state = body_input(s, s.x.dtype, shape);
  Sketch& slice = body_input(s, s.x.dtype, shape);
  slice.bounds = s.x.bounds;
  slice.offered = true;
  const Sketch& term = add_chain(s, slice);
  Sketch& sum = add_node(s.builder, "Add", {state.name, term.name}, state);
  Sketch& stacked = add_node(s.builder, "Identity", {sum.name}, sum);
  set_body(s, "body", start, {&state, &slice}, {&sum, &stacked});

  const int64_t output_axis = s.axis();
  s.set("num_scan_inputs", 1);
  s.set("scan_input_axes", Shape{s.spelled(axis, s.x.rank())});
  s.set("scan_output_axes", Shape{s.spelled(output_axis, s.x.rank())});
  s.set("scan_input_directions", Shape{s.below(2)});
  s.set("scan_output_directions", Shape{s.below(2)});
  const Bounds bounds = initial + summed(term.bounds, at_most(length));
  Shape stack = shape;
  stack.insert(stack.begin() + output_axis, length);
  return s.gives(shape, bounds) && s.gives(stack, bounds);
}

constexpr Operator kControlOperators[] = {
    {"If", {branch}, kPlain, kAny, 13, 2},
    {"Loop", {loop, 0, 4}, kUsual, kWide, 13, 1},
    {"Scan", {scan, 1, 4, false}, kUsual, kWide, 13, 1},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace ulpine::generation
