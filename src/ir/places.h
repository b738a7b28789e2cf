#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "ir/graph.h"

namespace ulpine {

// The first place of each name. It refers to the list's own strings.
using PlacesByName = std::unordered_map<std::string_view, size_t>;

inline PlacesByName places_by_name(std::span<const ValueInfo> values) {
  PlacesByName places;
  for (size_t i = 0; i < values.size(); ++i) places.emplace(values[i].name, i);
  return places;
}

}  // namespace ulpine
