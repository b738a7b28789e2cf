#pragma once

#include <llvm/ADT/SmallVector.h>

#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hazard.h"
#include "passes/meanings.h"

namespace llvm {
class Loop;
}

namespace ulpine::scan {

class Memory;

// One conversion: an instruction, or all that is left of an inlined function.
struct Cast {
  Role role;
  const llvm::DILocation* group = nullptr;
  llvm::SmallVector<const llvm::Instruction*, 1> instructions;
};

struct Fate {
  // Each with the instruction that shows it. Empty if the conversion cannot matter.
  std::map<Hazard, const llvm::Instruction*> hazards;
  std::string_view why_harmless = "its result is not used";
  std::map<Hazard, std::string> reasons;
};

// Follows converted values through a prepared module.
class Flow {
 public:
  explicit Flow(Meanings& meanings);
  ~Flow();

  Fate fate_of(const Cast& cast);
  // Whether this arithmetic is a running sum or product.
  bool accumulates(const llvm::Instruction& arithmetic);
  Memory& memory_of(const llvm::Function& function);

 private:
  class Walk;

  // The loops in which the result of this arithmetic comes back to it.
  const std::vector<const llvm::Loop*>& accumulates_in(const llvm::Instruction& arithmetic);
  // Whether it updates memory in place, in a function that a loop calls on the same memory.
  bool accumulates_in_caller(const llvm::Instruction& arithmetic);

  Meanings& meanings_;
  std::unordered_map<const llvm::Function*, std::unique_ptr<Memory>> memories_;
  std::unordered_map<const llvm::Instruction*, std::vector<const llvm::Loop*>> accumulations_;
  std::unordered_map<const llvm::Instruction*, bool> accumulations_in_callers_;
};

}  // namespace ulpine::scan
