#pragma once

#include <llvm/IR/Instruction.h>

// Narrowing that is written as operations on a float's bits.
namespace ulpine::scan {

// Whether it shifts or masks away the low half of 32 bits, whatever those are, or reads half of a
// variable, which becomes a shift once that is in a register.
bool may_drop_low_half(const llvm::Instruction& instruction);
// Whether those are a float's bits, and nothing rounds them or keeps the rest. Variables must be in
// registers.
bool truncates_float(const llvm::Instruction& instruction);

}  // namespace ulpine::scan
