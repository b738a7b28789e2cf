#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/subject.h"
#include "tensor/data.h"

namespace ulpine {

// The arguments of --input, --shape and --dim, as typed.
struct InputOptions {
  std::vector<std::string> values;
  std::vector<std::string> shapes;
  std::vector<std::string> dims;
};

// How to generate one input, where the usual way does not exercise the model. What its use forbids
// is still avoided.
struct Draw {
  int64_t sample = 0;            // stands in for the sample's number
  std::optional<double> centre;  // with it, elements are centre + spread * normal
  double spread = 1;
  bool alike_rows = false;       // every row is nearly the same, so that products share their signs
  std::optional<int64_t> items;  // of a sequence; with 0, an optional is absent
};

// What is fixed of one set of inputs. Default-constructed, it fixes nothing.
struct GivenInputs {
  std::map<std::string, Data, std::less<>> values;    // by input
  std::map<std::string, Shape, std::less<>> shapes;   // by input
  std::map<std::string, int64_t, std::less<>> sizes;  // by the name of a dimension
  std::map<std::string, Draw, std::less<>> draws;     // by input
};

// Reads what `options` give and what the model's folder stores, and checks it against the model.
// `source` is the file or folder as the user named it; options win over the folder. There is one
// entry for each data set or Polygraphy iteration, in order, and always at least one.
// A value for one of Model::overridable changes `subject` to one with that initializer.
std::vector<GivenInputs> bind_inputs(SubjectPtr& subject, const std::filesystem::path& source,
                                     const InputOptions& options);

// The names of the inputs that generate_inputs() would have to make up.
std::vector<std::string> missing_inputs(const Model& model, const GivenInputs& given);

// One value for each input of the model: the given one, or one that is valid for its use.
// Sample 0 is realistic; later ones vary the scale too.
std::vector<Data> generate_inputs(const Model& model, const GivenInputs& given, uint64_t seed,
                                  int64_t sample = 0);

// The arguments of --got: "[NAME=]FILE" for each output, or one .npz or Polygraphy file for all.
// Gives one set of values, or one for each Polygraphy iteration. Shapes and types are not checked.
// Where names are used, outputs may be left out and inner values given: `subject` is then changed
// to one whose outputs are those given.
std::vector<std::vector<Data>> bind_outputs(SubjectPtr& subject,
                                            std::span<const std::string> arguments);

}  // namespace ulpine
