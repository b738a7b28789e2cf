#include "passes/memory.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace ulpine::scan {
namespace {

using llvm::BasicBlock;
using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Loop;
using llvm::Value;

const Value* object_of(const Value* pointer) { return llvm::getUnderlyingObject(pointer, 32); }

int64_t size_of(const Instruction& instruction) {
  if (const auto* block = dyn_cast<llvm::MemIntrinsic>(&instruction)) {
    const auto* length = dyn_cast<llvm::ConstantInt>(block->getLength());
    return length != nullptr ? length->getSExtValue() : 0;
  }
  if (!isa<llvm::LoadInst, llvm::StoreInst>(instruction)) return 0;
  return static_cast<int64_t>(instruction.getDataLayout()
                                  .getTypeStoreSize(llvm::getLoadStoreType(&instruction))
                                  .getKnownMinValue());
}

int64_t size_of_object(const Value& object) {
  const auto* variable = dyn_cast<llvm::AllocaInst>(&object);
  const auto size =
      variable != nullptr ? variable->getAllocationSize(variable->getDataLayout()) : std::nullopt;
  return size ? static_cast<int64_t>(size->getKnownMinValue()) : INT64_MAX;
}

}  // namespace

Memory::Memory(const llvm::Function& function)
    : tree_(const_cast<llvm::Function&>(function)), loops_(tree_) {
  for (const Instruction& instruction : llvm::instructions(function)) {
    if (isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::ICmpInst>(instruction) ||
        instruction.isLifetimeStartOrEnd()) {
      continue;
    }
    for (const llvm::Use& use : instruction.operands()) {
      if (!use->getType()->isPointerTy() || isa<llvm::Function, llvm::InlineAsm>(use)) continue;
      const bool writes = (isa<llvm::StoreInst>(instruction) && use.getOperandNo() == 1) ||
                          (isa<llvm::MemIntrinsic>(instruction) && use.getOperandNo() == 0);
      if (writes || isa<llvm::LoadInst, llvm::CallBase>(instruction)) {
        const Access found = access(instruction, use, writes);
        accesses_[number(found.object)].push_back(found);
      } else {
        escaped_.insert(object_of(use));
      }
    }
  }
}

Memory::Access Memory::access(const Instruction& instruction, const Value* pointer, bool writes) {
  const llvm::DataLayout& layout = instruction.getDataLayout();
  llvm::APInt offset(layout.getIndexTypeSizeInBits(pointer->getType()), 0);
  const Value* root = pointer->stripAndAccumulateConstantOffsets(layout, offset, true);
  const Value* object = object_of(root);
  return {&instruction,         pointer, object,        number(root), offset.getSExtValue(),
          size_of(instruction), writes,  root != object};
}

Memory::Access Memory::written_by(const Instruction& writer) {
  return access(writer, writer.getOperand(isa<llvm::StoreInst>(writer) ? 1 : 0), true);
}

uint64_t Memory::number(const Value* value) {
  const auto* instruction = dyn_cast<Instruction>(value);
  const uint64_t own = llvm::hash_value(value);
  if (instruction == nullptr || isa<llvm::PHINode, llvm::AllocaInst>(instruction)) return own;
  // Two calls of malloc give two things.
  if (const auto* call = dyn_cast<llvm::CallBase>(value); call && call->returnDoesNotAlias()) {
    return own;
  }
  if (const auto [entry, added] = numbers_.try_emplace(value, own); !added) return entry->second;
  const auto* step = dyn_cast<llvm::GetElementPtrInst>(value);
  llvm::hash_code hash = llvm::hash_combine(
      instruction->getOpcode(), step != nullptr ? step->getSourceElementType() : value->getType());
  for (const Value* operand : instruction->operands()) {
    hash = llvm::hash_combine(hash, number(operand));
  }
  return numbers_[value] = hash;
}

// The counters of inner loops do not count: each iteration visits the same addresses again.
bool Memory::varies(const Value* pointer, const Loop& loop) {
  llvm::SmallVector<const Value*> pending{pointer};
  llvm::SmallPtrSet<const Value*, 32> seen;
  while (!pending.empty()) {
    const auto* instruction = dyn_cast<Instruction>(pending.pop_back_val());
    if (instruction == nullptr || !loop.contains(instruction) || !seen.insert(instruction).second) {
      continue;
    }
    if (isa<llvm::PHINode>(instruction) && instruction->getParent() == loop.getHeader())
      return true;
    if (const auto* load = dyn_cast<llvm::LoadInst>(instruction)) {
      const Access read = access(*load, load->getPointerOperand(), false);
      const auto changes = [&](const Access& other) {
        return loop.contains(other.instruction) && !isa<llvm::LoadInst>(other.instruction) &&
               (!other.writes || (other.root == read.root && other.offset == read.offset));
      };
      if (llvm::any_of(accesses_.at(number(read.object)), changes)) return true;
    }
    llvm::append_range(pending, instruction->operand_values());
  }
  return false;
}

bool Memory::precedes(const Instruction& first, const Instruction& second) {
  if (first.getParent() == second.getParent()) return first.comesBefore(&second);
  const auto [entry, added] = later_.try_emplace(first.getParent());
  auto& later = entry->second;
  llvm::SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> edges;
  const auto leave = [&](const BasicBlock* block) {
    for (const BasicBlock* next : llvm::successors(block)) edges.emplace_back(block, next);
  };
  if (added) leave(first.getParent());
  llvm::SmallPtrSet<const Loop*, 8> left;
  while (!edges.empty()) {
    const auto [from, to] = edges.pop_back_val();
    const Loop* loop = loops_.getLoopFor(to);
    if (loop == nullptr || loop->getHeader() != to || !loop->contains(from)) {
      if (later.insert(to).second) leave(to);
    } else if (left.insert(loop).second) {
      llvm::SmallVector<Loop::Edge> exits;
      loop->getExitEdges(exits);
      llvm::append_range(edges, exits);
    }
  }
  return later.contains(second.getParent());
}

// As in sums[j] += x, unlike sums[j] = 0 or row[j] = x[j].
bool Memory::draws_on_its_object(const Access& write) {
  llvm::SmallSetVector<const Value*, 16> parts;
  parts.insert(write.instruction->getOperand(isa<llvm::StoreInst>(write.instruction) ? 0 : 1));
  for (size_t next = 0; next < parts.size(); ++next) {
    const auto* part = dyn_cast<Instruction>(parts[next]);
    if (parts[next]->getType()->isPointerTy()) {
      if (number(object_of(parts[next])) == number(write.object)) return true;
    } else if (part != nullptr) {
      parts.insert_range(part->operand_values());
    }
  }
  return false;
}

bool Memory::refills(const Access& write, const Access& read, const Loop& within) {
  const Loop* loop = loops_.getLoopFor(write.instruction->getParent());
  return write.indexed && within.contains(loop) && !loop->contains(read.instruction) &&
         tree_.dominates(loop->getHeader(), read.instruction->getParent()) &&
         !draws_on_its_object(write);
}

bool Memory::overwritten(const Access& write, const Access& read, const Loop* carried_by) {
  return llvm::any_of(accesses_.at(number(write.object)), [&](const Access& other) {
    if (!other.writes || other.instruction == write.instruction) return false;
    if (carried_by != nullptr && refills(other, read, *carried_by)) return true;
    const bool covers = other.root == write.root && other.offset <= write.offset &&
                        write.size != 0 && other.offset + other.size >= write.offset + write.size;
    const bool clears =
        !other.indexed && other.offset == 0 && write.indexed &&
        (isa<llvm::MemSetInst>(other.instruction) || other.size >= size_of_object(*write.object));
    if (!(covers || clears) || !tree_.dominates(other.instruction, read.instruction)) return false;
    return carried_by != nullptr ? carried_by->contains(other.instruction)
                                 : precedes(*write.instruction, *other.instruction);
  });
}

const std::vector<Read>& Memory::reads_of(const Instruction& writer) {
  const auto [entry, added] = reads_.try_emplace(&writer);
  std::vector<Read>& reads = entry->second;
  if (!added) return reads;
  const Access write = written_by(writer);
  // Local arrays, and CUDA's shared memory, are filled by one loop and read by another.
  const bool owned = isa<llvm::AllocaInst, llvm::GlobalVariable>(write.object);
  const auto found = accesses_.find(number(write.object));
  if (found == accesses_.end()) return reads;
  for (const Access& read : found->second) {
    if (read.writes) continue;
    const bool same = read.root == write.root && read.size != 0 && write.size != 0;
    if (same &&
        (read.offset >= write.offset + write.size || write.offset >= read.offset + read.size)) {
      continue;
    }
    if (!same && !owned) continue;
    if (precedes(writer, *read.instruction) && !overwritten(write, read, nullptr)) {
      reads.push_back({read.instruction, read.pointer, nullptr, same});
    }
    for (const Loop* loop = loops_.getLoopFor(writer.getParent()); loop != nullptr;
         loop = loop->getParentLoop()) {
      if (loop->contains(read.instruction) && !(same && varies(write.pointer, *loop)) &&
          !overwritten(write, read, loop)) {
        reads.push_back({read.instruction, read.pointer, loop, same});
      }
    }
  }
  return reads;
}

std::vector<Read> Memory::reads_through(const Value& pointer) {
  std::vector<Read> reads;
  for (const Access& read : accesses_[number(&pointer)]) {
    if (!read.writes) reads.push_back({read.instruction, read.pointer});
  }
  return reads;
}

bool Memory::carries_between_calls(const Instruction& store, const Instruction& load) {
  const Access write = written_by(store);
  const auto same = [&](const Access& other) {
    return other.root == write.root && other.offset == write.offset;
  };
  const auto hides = [&](const Access& other) {
    return other.writes && same(other) && tree_.dominates(other.instruction, &load);
  };
  return isa<llvm::Argument>(write.object) && same(access(load, load.getOperand(0), false)) &&
         llvm::none_of(accesses_.at(number(write.object)), hides);
}

bool Memory::repeats(const llvm::CallBase& call, const Value* address) {
  llvm::SmallSetVector<const Value*, 16> parts;
  parts.insert(address);
  llvm::SmallVector<const Value*> given;
  for (size_t next = 0; next < parts.size(); ++next) {
    if (const auto* part = dyn_cast<Instruction>(parts[next])) {
      parts.insert_range(part->operand_values());
    } else if (const auto* argument = dyn_cast<llvm::Argument>(parts[next])) {
      given.push_back(call.getArgOperand(argument->getArgNo()));
    }
  }
  for (const Loop* loop = loops_.getLoopFor(call.getParent()); loop != nullptr;
       loop = loop->getParentLoop()) {
    const auto writes = [&](const Access& other) {
      return other.writes && loop->contains(other.instruction);
    };
    const auto changes = [&](const Value* value) {
      return varies(value, *loop) || llvm::any_of(accesses_[number(object_of(value))], writes);
    };
    if (llvm::none_of(given, changes)) return true;
  }
  return false;
}

bool Memory::may_have_written(const Instruction& load) {
  const Value* object = object_of(load.getOperand(0));
  return isa<llvm::AllocaInst, llvm::GlobalVariable>(object) ||
         llvm::any_of(accesses_.at(number(object)), [&](const Access& other) {
           return !isa<llvm::LoadInst>(other.instruction) && precedes(*other.instruction, load);
         });
}

bool Memory::is_private(const Instruction& writer) {
  const Value* object = written_by(writer).object;
  return isa<llvm::AllocaInst>(object) && !escaped_.contains(object);
}

}  // namespace ulpine::scan
