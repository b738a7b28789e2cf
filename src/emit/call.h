#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "emit/table.h"
#include "ir/graph.h"

// One node as one Python expression.
namespace ulpine::emitter {

// A tensor of the emitted function.
struct Variable {
  std::string name;  // in the model
  DType dtype = DType::undefined;
  Tensor constant;  // its value, if the model holds it
};

// Text, and then perhaps a variable.
struct Piece {
  enum class Use : uint8_t {
    none,
    tensor,
    layout,  // only its shape and type are read
    values,  // its elements are needed as Python numbers, before any compiler runs
  };

  std::string text;
  Use use = Use::none;
  const Variable* variable = nullptr;
};

struct Call {
  std::vector<Piece> pieces;
  std::vector<DType> result_types;  // one for each value that the expression gives
  bool gives_list = false;
  bool composed = false;  // of several calls, as the framework has none for it
};

// `inputs` is null where the node leaves one out. Empty if the dialect has no row for the operator,
// or its row says to expand the function body. Throws Unsupported if it has rows and none fits.
std::optional<Call> translate(const Table& table, const Node& node, int64_t opset,
                              std::span<const Variable* const> inputs);

// The dialect's name for a type. Throws Unsupported if it has none.
std::string type_name(const Table& table, DType dtype);

[[noreturn]] void refuse_node(const Table& table, const Node& node, std::string_view detail);

}  // namespace ulpine::emitter
