#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "reference/engine/shared_list.h"
#include "tensor/data.h"

namespace ulpine {

// Why an element cannot be judged. Flags, inherited by all that is computed from the element.
enum Doubt : uint8_t {
  kMayBeInfinite = 1,  // either right or the infinity of its sign; arithmetic makes it kOverflow
  kOverflow = 2,
  kNanOperand = 4,    // NaN or infinity entered an operator that may treat it either way
  kPole = 8,          // within rounding of a singularity or of the edge of a function's domain
  kOutOfRange = 16,   // an integer result that its type cannot hold
  kUnspecified = 32,  // the specification leaves the result open
  kChoice = 64,       // picked by an index or an order that rounding may change
  kRandom = 128,
};

// As Value::least, with an infinite `most`: the element is infinite, with either sign.
inline constexpr double kOnPole = std::numeric_limits<double>::max();

// Follows a variance through the nodes that compute it, since compilers fuse those
// (Rule::one_pass_variance).
struct Moment {
  enum class Stage : uint8_t { none, mean, centred, squared };

  Stage stage = Stage::none;
  Tensor mean;
  Tensor terms;  // what it is the mean of; kept only for Rule::sum_bias
};

// For a result that picks one of several integers: whether rounding could have made an element so.
using Candidates = std::shared_ptr<const std::function<bool(int64_t element, int64_t value)>>;

// A tensor as the interpreter holds it: the reference and its shadows, each in a lane.
// Or a sequence of such, or nothing (an empty optional, or an operand that was left out).
struct Value {
  using Kind = Data::Kind;

  Value() = default;
  // Free of noise.
  explicit Value(Tensor exact);
  // `lanes` holds one tensor, or one more than there are shadows.
  Value(DType declared, std::vector<Tensor> lanes, Tensor doubts = {});
  static Value sequence(std::vector<Value> items);

  const Tensor& reference() const { return lanes.front(); }
  const Tensor& lane(size_t index) const { return lanes[noisy() ? index : 0]; }
  bool noisy() const { return lanes.size() > 1; }
  const Shape& shape() const { return reference().shape(); }
  int64_t rank() const { return reference().rank(); }
  int64_t size() const { return reference().size(); }

  Kind kind = Kind::none;
  DType dtype = DType::undefined;  // as the model declares it
  // The reference, then the shadows unless all equal it. Computed floats are stored as float64;
  // inputs and weights stay in their own type until used. Integers are always stored as `dtype`.
  std::vector<Tensor> lanes;
  Tensor doubts;  // uint8 Doubt flags for each element; absent if there are none
  SharedList<Value> items;

  Tensor own_noise;  // the last operator's sigma, kept only on the way to a graph output
  Tensor addends;  // the largest operand of the exact additions that led here (Rule::reassociation)
  Moment moment;
  // What is still known of an element that is undecided or at a step. Like `own_noise`, these are
  // kept only on the way to a graph output. Where both ends are 0, nothing is known.
  Tensor least, most;
  Candidates candidates;
  bool is_never_negative = false;  // on any backend, although noise may take a shadow below 0
  // Rounding may have changed a shape, a branch or a trip count on the way here.
  bool path_uncertain = false;
};

Value to_value(const Data& data);
// One lane, rounded to the declared type.
Data to_data(const Value& value, size_t lane = 0);

// A noiseless constant of a float type. It keeps all the digits given.
Value constant(DType dtype, double value);
Value constant(DType dtype, Shape shape, std::span<const double> values);

// Flags every element.
Value with_doubt(Value value, Doubt doubt);
// Adds `flags`, a uint8 tensor that broadcasts to the value's shape and may be absent.
Value with_doubts(Value value, const Tensor& flags);
// The value's doubts, plus kChoice wherever a shadow differs. Absent if there are none.
// For operands that select, such as indices: only their reference is followed.
Tensor selection_doubts(const Value& value);

// Each element's standard deviation over the shadows, as float64.
Tensor spread_of(const Value& value);

}  // namespace ulpine
