#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace ulpine {

// How a Pack or Unpack node lays codes in words: each group of them is one number in base `radix`,
// and those numbers follow one another bit by bit, lowest first.
struct CodePacking {
  // Throws InputError for attributes or a word that the specification forbids.
  CodePacking(const Node& node, DType word);

  // How many hold a row of that many codes.
  int64_t words(int64_t codes) const;

  int64_t radix = 0;
  int64_t group = 1;
  int64_t group_bits = 0;
  int64_t word_bits = 0;
};

}  // namespace ulpine
