#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oracle/judgement.h"

// The pieces that terminal views are made of.
namespace ulpine {

enum class Colour : uint8_t { none, green, yellow, red };

struct Style {
  bool coloured = false;

  std::string paint(std::string_view text, Colour colour) const;
};

Colour colour_of(Verdict verdict);
// "WRONG", in its colour.
std::string shouted(Verdict verdict, Style style);

struct Cell {
  Cell(std::string content, Colour paint = Colour::none)
      : text(std::move(content)), colour(paint) {}
  Cell(const char* content) : text(content) {}

  std::string text;  // made printable by table()
  Colour colour = Colour::none;
};

using Row = std::vector<Cell>;

// Left-aligned columns, indented by two.
std::string table(std::vector<Row> rows, Style style);

// The first line, with its middle left out if it has more than about that many characters.
std::string shortened(std::string_view text, size_t length);

}  // namespace ulpine
