#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

#include "formats.h"

// What a function, an intrinsic or a piece of PTX does to a number, told from its text.
namespace ulpine::scan {

enum class Action {
  unknown,
  convert,
  move,  // copies, packs, shuffles or negates
  add,   // fused and matrix multiply-adds too
  multiply,
  subtract,
  divide,
  exp,
  log,
  periodic,  // sin, cos and tan
  function,  // any other mathematics
  choose,    // abs, min and max
  round,     // to a whole number
  compare,
  print,
  atomic_add,
  other,
};

struct Role {
  Action action = Action::unknown;
  const Format* from = nullptr;
  const Format* to = nullptr;
  std::string math;  // the name under which it is listed, if it is a math function
  bool approximate = false;
  bool directed = false;       // a conversion that does not round to nearest
  bool sums = false;           // a product of matrices
  const Format* in = nullptr;  // what it computes in, if that is narrow and no type says so

  bool known() const { return action != Action::unknown; }
  bool converts() const { return action == Action::convert; }
  bool narrows() const { return converts() && !fits(*from, *to); }
  bool can_accumulate() const {
    return action == Action::add || action == Action::subtract || action == Action::multiply;
  }
  bool computes() const { return action >= Action::add && action <= Action::function; }
};

// A conversion, or a move if the formats are the same.
Role conversion(const Format* from, const Format* to);

// These take a name without its scope, template arguments and parameters.

// CUDA's intrinsics, and the conversions of CUDA, PyTorch and Eigen. `context` is the mangled name
// or the file, for the names that are overloaded on the format.
Role role_of_library_name(llvm::StringRef name, llvm::StringRef context);
// exp, fabsf, max, printf: names that mean something only in the C and C++ libraries.
Role role_of_standard_name(llvm::StringRef name);
// A name such as my_fp32_to_fp16.
Role role_of_conversion_name(llvm::StringRef name);
// Whether fast-math flags swap this function for a rougher one.
bool has_fast_version(llvm::StringRef math);

Role role_of_intrinsic(llvm::StringRef name);
Role role_of_assembly(llvm::StringRef text);

// The variant of f8 or f6 that `text` mentions, or else `format` itself.
const Format* variant_in(llvm::StringRef text, const Format* format);

}  // namespace ulpine::scan
