#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Exporters name some dimensions by arithmetic on others: "past + 1", "floor(s0/2)", "2*(s0 - 1)".
namespace ulpine {

// The outermost operation of a name. `symbol` is one of + - * /, > and < for Max and Min, ( for
// brackets around `left` alone, or zero for a plain name.
struct Formula {
  std::string_view left;
  char symbol = 0;
  std::string_view right;
};

Formula split_formula(std::string_view text);
int64_t combine(int64_t left, char symbol, int64_t right);

std::optional<int64_t> as_number(std::string_view text);

}  // namespace ulpine
