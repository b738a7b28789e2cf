#pragma once

#include "tools/generate/draft.h"

// General ways to alter a model. None knows of any pattern, and each may leave it invalid.
namespace ulpine::generation {

struct Change {
  std::string_view name;
  bool (*apply)(Draft&, Dice&, const Palette&);  // false if it finds nothing to alter
  int weight;
};

// Of weights and inputs.
std::span<const Change> tensor_changes();
// Of nodes and the edges between them.
std::span<const Change> node_changes();

// Has the node read dequantised integers, and quantises its result.
bool quantize_node(Draft& draft, Dice& dice, const Palette& palette, size_t node);

}  // namespace ulpine::generation
