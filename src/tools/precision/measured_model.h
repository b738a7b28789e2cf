#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/subject.h"
#include "tensor/data.h"
#include "tools/precision/float_grid.h"

// What is measured, and how many candidate inputs for it go into one call.
namespace ulpine::precision {

struct SubjectInput {
  std::string name;
  Shape shape;  // as the user knows it
  Data held;    // its value, or the one value of all its elements, unless it is searched
  Domain domain;

  bool stacked = true;  // whether each candidate of a call has its own
  int64_t size = 0;     // in one candidate
  int64_t offset = 0;   // in Batch::own or Batch::shared

  bool searched() const { return held.kind == Data::Kind::none && size > 0; }
};

enum class Stacking : uint8_t {
  none,
  pointwise,   // a candidate is one element of each input
  first_axis,  // candidates are joined along it
  new_axis,
};

// The candidates of one call.
struct Batch {
  int64_t count = 0;           // the rest of `own` only fills the call
  std::vector<double> own;     // a row of MeasuredModel::width for each
  std::vector<double> shared;  // the searched inputs that are not stacked
  bool blind = true;           // chosen without regard to their errors, so fit for means
  bool unrounded = false;      // real numbers, which the backend gets rounded
};

struct MeasuredModel {
  std::string name;  // the operator in ONNX's spelling, or the model as the user named it
  bool is_operator = false;
  bool backward = false;
  DType dtype = DType::undefined;
  Model model;
  Model wide;  // in float64
  // What the backend runs, if `model` is only its lowering. Its shapes are fixed, so the worker
  // makes as many calls as the candidates need.
  SubjectPtr program;
  std::vector<SubjectInput> inputs;

  Stacking stacking = Stacking::none;
  // One pointwise node, of which float64 loses no more than its last bits.
  bool one_function = false;
  int64_t width = 0;
  int64_t shared_width = 0;
  int64_t elements = 1;  // in the inputs and outputs of one candidate, as a measure of its cost

  bool pointwise() const { return stacking == Stacking::pointwise; }
  const SubjectInput* first_searched() const;

  // The model for that many candidates. Throws InputError if there is none.
  Model stacked_model(int64_t count) const;
  // The inputs for the first `count` candidates, with floats as float64.
  std::vector<Data> wide_feed(const Batch& batch, int64_t count) const;
  // The same in the model's own types.
  std::vector<Data> narrowed(std::span<const Data> wide) const;
  // `copies` of one of the `count` candidates in a feed.
  std::vector<Data> pick(std::span<const Data> feed, int64_t count, int64_t candidate,
                         int64_t copies = 1) const;

 private:
  Shape stacked_shape(const SubjectInput& input, int64_t count) const;
};

// The model with its inputs declared as these are. Throws InputError if they do not fit it.
Model with_inputs(Model model, std::span<const Data> inputs);

// Floats of 16 bits or more become float64.
std::vector<Data> as_doubles(std::span<const Data> values);

// Finds out by trial on the reference how candidates can share a call, and fills in the rest of
// a target that has its model and its inputs. With `alone`, only pointwise ones share a call.
void choose_stacking(MeasuredModel& target, bool alone);

}  // namespace ulpine::precision
