#include "passes/bits.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/PatternMatch.h>

namespace ulpine::scan {
namespace {

using namespace llvm::PatternMatch;
using llvm::Instruction;
using llvm::Value;

// The float whose bits these are, or null.
const Value* float_behind(const Value* bits) {
  const Value* source = nullptr;
  if (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(bits)) source = cast->getOperand(0);
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(bits);
      call != nullptr && call->arg_size() == 1 &&
      call->getCalledOperand()->getName().contains("float_as_")) {
    source = call->getArgOperand(0);
  }
  return source != nullptr && source->getType()->getScalarType()->isFloatTy() ? source : nullptr;
}

bool reads_low_half(const llvm::User* user) {
  if (user->use_empty()) return false;
  return llvm::isa<llvm::TruncInst>(user) || match(user, m_Add(m_Value(), m_Value())) ||
         match(user, m_Xor(m_Value(), m_Value())) || match(user, m_Shl(m_Value(), m_Value())) ||
         match(user, m_c_And(m_Value(), m_SpecificInt(0xffff)));
}

// As in (bits >> 16) & 0x8000.
bool picks_a_field(const llvm::User* user) {
  const llvm::APInt* mask = nullptr;
  return match(user, m_c_And(m_Value(), m_APInt(mask))) && *mask != 0xffff;
}

bool drops_low_half(const Instruction& instruction) {
  return instruction.getType()->isIntOrIntVectorTy(32) &&
         (match(&instruction, m_Shr(m_Value(), m_SpecificInt(16))) ||
          match(&instruction, m_And(m_Value(), m_SpecificInt(0xffff0000))));
}

}  // namespace

bool may_drop_low_half(const Instruction& instruction) {
  if (!llvm::isa<llvm::LoadInst>(instruction) || !instruction.getType()->isIntegerTy(16))
    return drops_low_half(instruction);
  const auto* variable =
      llvm::dyn_cast<llvm::AllocaInst>(llvm::getUnderlyingObject(instruction.getOperand(0)));
  return variable != nullptr &&
         variable->getAllocationSize(instruction.getDataLayout()) == llvm::TypeSize::getFixed(4);
}

bool truncates_float(const Instruction& instruction) {
  const Value* number =
      drops_low_half(instruction) ? float_behind(instruction.getOperand(0)) : nullptr;
  if (number == nullptr || llvm::isa<llvm::Constant>(number)) return false;
  return llvm::none_of(instruction.users(), picks_a_field) &&
         llvm::none_of(number->users(), [&](const llvm::User* user) {
           // x - high(x) keeps the rest.
           return match(user, m_FSub(m_Specific(number), m_Unless(m_Constant()))) ||
                  (float_behind(user) == number && llvm::any_of(user->users(), reads_low_half));
         });
}

}  // namespace ulpine::scan
