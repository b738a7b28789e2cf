#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

// Matches "[NAME=]VALUE" arguments with a model's inputs or outputs.
namespace ulpine {

struct Argument {
  Data value;
  std::string origin;  // the file or literal, for messages
};

using Arguments = std::map<std::string, Argument, std::less<>>;  // by the model's names

struct Slots {
  std::string_view role;  // "input" or "output"
  std::vector<ValueInfo> infos;
  size_t positional = 0;            // arguments without a name fill these first ones
  bool allow_extra_arrays = false;  // with a warning that names them
};

// One set of values, or one for each iteration in a Polygraphy file.
std::vector<Arguments> read_arguments(std::span<const std::string> arguments, const Slots& slots);

// Throws InputError with the nearest name if there is none of this one.
const ValueInfo& find_slot(std::string_view name, const Slots& slots);

}  // namespace ulpine
