#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/places.h"
#include "tensor/data.h"

// Matches "[NAME=]VALUE" arguments with a model's inputs or outputs.
namespace ulpine {

struct Argument {
  Data value;
  std::string origin;  // the file or literal, for messages
};

using Arguments = std::map<std::string, Argument, std::less<>>;  // by the model's names

class Slots {
 public:
  // `role` is "input" or "output". Arguments without a name fill the first `positional`.
  Slots(std::string_view role, std::vector<ValueInfo> infos, size_t positional)
      : role(role), infos(std::move(infos)), positional(positional) {}
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() = default;

  const ValueInfo* find(std::string_view name) const;
  // Throws InputError with the nearest name if there is none of this one.
  const ValueInfo& at(std::string_view name) const;
  // The length of the longest name that, with an '=', begins the argument; 0 if there is none.
  size_t name_length_in(std::string_view argument) const;

  const std::string_view role;
  const std::vector<ValueInfo> infos;
  const size_t positional;

 private:
  PlacesByName places_ = places_by_name(infos);
};

// Whether it is a file or folder that names its own arrays.
bool is_bundle(const std::string& value);

// One set of values, or one for each iteration in a Polygraphy file.
std::vector<Arguments> read_arguments(std::span<const std::string> arguments, const Slots& slots);

}  // namespace ulpine
