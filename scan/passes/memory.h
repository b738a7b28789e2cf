#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ulpine::scan {

struct Read {
  const llvm::Instruction* reader;  // a load, a copy, or a call that is given the address
  const llvm::Value* pointer;
  const llvm::Loop* carried_by = nullptr;  // if it reads in a later iteration of this loop
  bool same_address = false;               // rather than somewhere in the same array
};

// Which reads may see which writes, in one function. Different pointers are taken to point to
// different things, and so are different indices into memory that the function does not own.
class Memory {
 public:
  explicit Memory(const llvm::Function& function);

  // `writer` is a store or a copy.
  const std::vector<Read>& reads_of(const llvm::Instruction& writer);
  std::vector<Read> reads_through(const llvm::Value& pointer);
  // Whether it writes to a variable that only those reads can see.
  bool is_private(const llvm::Instruction& writer);
  // Whether this function may have written what it loads.
  bool may_have_written(const llvm::Instruction& load);

  // Whether `load` would see what `store` wrote in an earlier call with the same arguments.
  bool carries_between_calls(const llvm::Instruction& store, const llvm::Instruction& load);
  // Whether a loop makes this call with the same `address`, given in terms of the callee's
  // arguments, and does not itself write there.
  bool repeats(const llvm::CallBase& call, const llvm::Value* address);

  // Equal for expressions that are built alike from the same values.
  uint64_t number(const llvm::Value* value);

  const llvm::LoopInfo& loops() const { return loops_; }

 private:
  struct Access {
    const llvm::Instruction* instruction;
    const llvm::Value* pointer;
    const llvm::Value* object;
    uint64_t root;  // the number of the pointer without its constant offset
    int64_t offset;
    int64_t size;  // 0 if unknown
    bool writes;
    bool indexed;  // whether an index lies between the object and the pointer
  };

  Access access(const llvm::Instruction& instruction, const llvm::Value* pointer, bool writes);
  Access written_by(const llvm::Instruction& writer);
  bool varies(const llvm::Value* pointer, const llvm::Loop& loop);
  // Without going round a loop again.
  bool precedes(const llvm::Instruction& first, const llvm::Instruction& second);
  // Whether an inner loop fills the array with other values before the read.
  bool refills(const Access& write, const Access& read, const llvm::Loop& within);
  bool draws_on_its_object(const Access& write);
  bool overwritten(const Access& write, const Access& read, const llvm::Loop* carried_by);

  llvm::DominatorTree tree_;
  llvm::LoopInfo loops_;
  llvm::DenseMap<const llvm::Value*, uint64_t> numbers_;
  std::unordered_map<uint64_t, std::vector<Access>> accesses_;  // by their object's number
  llvm::DenseSet<const llvm::Value*> escaped_;
  std::unordered_map<const llvm::BasicBlock*, llvm::DenseSet<const llvm::BasicBlock*>> later_;
  std::unordered_map<const llvm::Instruction*, std::vector<Read>> reads_;
};

}  // namespace ulpine::scan
