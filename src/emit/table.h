#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "emit/emit.h"
#include "emit/statement.h"

// A dialect's files, parsed. A row of its table is "OP,OP CONDITION... = CODE", with another
// domain's operator in full. The first row that fits is used. It fits if its conditions hold and it
// accounts for every input, output and attribute that is not at its default, so what no row foresaw
// is refused. dialects/operators.txt names the inputs and the defaults.
//
// Conditions:
//   float, narrow (below float64), integer, unsigned, int32|int64
//                                   the first input has that type; y:integer asks of another
//   same; avx512                    all inputs have one type; this processor has that
//   opset<13, opset>20              of the model
//   mode="edge"|"wrap", ratio=*     the attribute or constant input has that value; * is any
//   composed                        says that the framework has no single call for this
//   outputs=2, outputs=*            says that the code gives two values, or one for each output
//
// In the code:
//   $name                           the input or attribute; its default or None if it is absent
//   #name                           the same as Python numbers, known before compilation
//   @name                           an input of which only the shape is read
//   $xs, $op, $type, $outputs       all inputs, the operator in lower case, the result's type, and
//                                   the number of outputs
//   , ...                           the other attributes that are not at their defaults, by keyword
//   expand                          as the whole code: ONNX's function body
//
// The row "widened" lists the operators that are built from sums in float32. Helpers go in the
// _helpers.py beside the table, or in dialects/shapes.py if they need no framework. They call
// require() to refuse what only shapes reveal.
namespace ulpine::emitter {

// In the order of Dialect.
constexpr std::array<std::string_view, 4> kDialects = {"torch", "jax", "paddle", "tensorflow"};

// What all dialects know about an ONNX operator.
struct Signature {
  int64_t below_opset = INT64_MAX;
  std::vector<std::string_view> inputs;                   // "xs" takes them all
  std::map<std::string_view, std::string_view> defaults;  // as Python; "*" if it has no effect
  std::vector<std::string_view> result_types;             // the last holds for further outputs
};

const Signature& signature_of(std::string_view op, int64_t opset);

struct Row {
  std::vector<std::string_view> conditions;
  std::string_view code;
};

struct Table {
  std::string_view name;
  // By operator or by the name of a type; "tensor" makes a constant, "static" opens a block, and
  // "widened" lists operators.
  std::map<std::string_view, std::vector<Row>, std::less<>> rows;
  std::vector<Statement> helpers;
  Words names;  // those that rows look up, which no variable may hide
};

const Table& table_of(Dialect dialect);

// The code of the first row under `key`, with $op filled in. Empty if there is none.
std::string table_entry(const Table& table, std::string_view key);

}  // namespace ulpine::emitter
