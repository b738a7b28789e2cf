#pragma once

#include "passes/meanings.h"

namespace ulpine::scan {

// Makes the flow of converted values plain to see: around conversions and narrow arithmetic,
// inlines small functions and puts variables in registers. No arithmetic is changed, so each
// conversion keeps its line. Afterwards the module is only good for analysis.
void prepare(llvm::Module& module, Sources& sources, Meanings& meanings);

// Whether values can be followed in it.
bool is_prepared(const llvm::Function& function);

// Puts the variables of every function in registers.
void promote_variables(llvm::Module& module);

}  // namespace ulpine::scan
