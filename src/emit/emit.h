#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ulpine {

namespace emitter {
struct Statement;
}

enum class Dialect : uint8_t { torch, jax, paddle, tensorflow };

// Takes the spelling of the enumerators. Throws InputError for any other.
Dialect dialect_named(std::string_view name);

// A standalone Python module. Its function `model` takes the graph's inputs, then the weights, and
// returns a list of the graph's outputs. Its tuple `STATIC` has the positions of the arguments
// whose values decide shapes, and which a compiler must therefore be given as constants.
struct Program {
  std::string source;
  std::vector<Initializer> weights;  // named as in the source; small constants are not among them

  // The source's parts, for a file that holds more.
  std::vector<const emitter::Statement*> helpers;  // and imports
  std::vector<std::string> parameters;
  std::string head, body;  // of `model`
  std::vector<int64_t> static_positions;
};

// Throws Unsupported, naming the operator, attribute or type that the dialect cannot express.
Program emit(const Model& model, Dialect dialect);

// The operators for which the framework has no single call. Throws as emit() does.
std::set<std::string> composed_operators(const Model& model, Dialect dialect);

// Whether the dialect builds this node from sums in float32, where its operands have 16 bits.
bool sums_in_float32(Dialect dialect, const Node& node);

}  // namespace ulpine
