#pragma once

#include <llvm/IR/Constants.h>

#include <optional>
#include <string>

#include "passes/flow.h"

// What the code says of the size of a value.
namespace ulpine::scan {

bool holds_exactly(const Format& format, const llvm::Constant& constant);
// As of a byte, or of `q & 15`.
bool holds_integer(const Format& format, const llvm::Value& integer,
                   const llvm::DataLayout& layout);

struct OutOfRange {
  Hazard hazard;
  std::string reason;
};

class Ranges {
 public:
  Ranges(Meanings& meanings, Flow& flow) : meanings_(meanings), flow_(flow) {}

  // Whether a cast of `operands` may be given a constant that the format cannot hold.
  std::optional<OutOfRange> of_constants(llvm::ArrayRef<const llvm::Value*> operands,
                                         const Format& format);
  // Whether it is a square, a cube or the like, and overflows for numbers of ordinary size.
  std::optional<OutOfRange> of_power(const llvm::Value& value, const Format& format);
  // Whether it is exp or the like, of something that the code does not limit. `result` is the same
  // in that format.
  std::optional<OutOfRange> of_exponential(const llvm::Value& value, const llvm::Value& result,
                                           const Format& format);

 private:
  struct Product;
  class Exponent;

  bool add_factors(const llvm::Instruction& multiply, Product& product);
  bool is_power(const llvm::Instruction& instruction, Product& product);
  bool only_divides(const llvm::Value& value);
  const llvm::Value* source_of(const llvm::Value* value);
  bool is_bounded(const llvm::Value* value);

  Meanings& meanings_;
  Flow& flow_;
};

}  // namespace ulpine::scan
