#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Value.h>

#include <tuple>
#include <unordered_map>

#include "passes/roles.h"
#include "passes/sources.h"

namespace ulpine::scan {

struct Step {
  const Role* role;
  // In optimised IR a known function is many inlined instructions: this is the call they came from.
  const llvm::DILocation* group = nullptr;
};

// Its operands, without conditions, lane numbers, masks and rounding modes.
llvm::SmallVector<const llvm::Value*> data_of(const llvm::Instruction& instruction);

// What the functions and instructions of one module do to numbers.
class Meanings {
 public:
  explicit Meanings(Sources& sources) : sources_(sources) {}

  // Unknown if its body has to be read.
  const Role& role_of(const llvm::Function& function);
  void set_role(const llvm::Function& function, Role role);
  // Of the instruction alone, wherever it was inlined from.
  const Role& role_of(const llvm::Instruction& instruction);
  Step step_of(const llvm::Instruction& instruction);
  // The format of its arithmetic; null unless that is narrow.
  const Format* narrow_arithmetic(const llvm::Instruction& instruction);

  // Where these values were computed, looking through copies, and through abs, min and max unless
  // `stops_at` says otherwise.
  std::vector<const llvm::Value*> origins(
      llvm::ArrayRef<const llvm::Value*> values,
      llvm::function_ref<bool(const llvm::Instruction&)> stops_at = nullptr);

 private:
  Role find_role(const llvm::Function& function);
  const Role& role_of(const llvm::DISubprogram& function);
  const Role& role_of_call(const llvm::CallBase& call);
  const Role& role_of_cast(const llvm::Instruction& cast);
  const Role& role_of_conversion(const Format* from, const Format* to, bool directed);
  Step inlined_from(const llvm::DILocation* location);

  Sources& sources_;
  std::unordered_map<const void*, Role> roles_;
  std::map<std::tuple<const Format*, const Format*, bool>, Role> casts_;
  llvm::DenseMap<const llvm::DILocation*, Step> groups_;
};

}  // namespace ulpine::scan
