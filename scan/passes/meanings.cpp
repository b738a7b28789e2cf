#include "passes/meanings.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>
#include <utility>

#include "passes/bits.h"

namespace ulpine::scan {
namespace {

using llvm::Instruction;
using llvm::StringRef;

const Role& plain(Action action) {
  static const auto roles = [] {
    std::array<Role, static_cast<size_t>(Action::other) + 1> all;
    for (size_t i = 0; i < all.size(); ++i) all[i].action = static_cast<Action>(i);
    return all;
  }();
  return roles[static_cast<size_t>(action)];
}

const Format* format_of(const llvm::Type* type) {
  switch (type->getScalarType()->getTypeID()) {
    case llvm::Type::IntegerTyID: return format_named("int");
    case llvm::Type::HalfTyID: return format_named("f16");
    case llvm::Type::BFloatTyID: return format_named("bf16");
    case llvm::Type::FloatTyID: return format_named("f32");
    case llvm::Type::DoubleTyID: return format_named("f64");
    case llvm::Type::X86_FP80TyID: return format_named("f80");
    default: return format_named("f128");
  }
}

bool is_16_bit_float(const llvm::Type* type) { return type->getScalarType()->is16bitFPTy(); }

// Its second operand is a rounding mode, in which 4 stands for the processor's own.
bool is_directed_f16c(const llvm::CallBase& call) {
  const auto* mode = llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(1));
  return mode != nullptr && (mode->getZExtValue() & 4) == 0 && (mode->getZExtValue() & 3) != 0;
}

Role role_by_name(StringRef name, StringRef context, Owner owner) {
  if (owner == Owner::user) return {};
  Role role = role_of_library_name(name, context);
  return role.known() || owner != Owner::standard ? role : role_of_standard_name(name);
}

// a < b ? a : b
bool picks_by_comparing(const Instruction& instruction) {
  const auto* select = llvm::dyn_cast<llvm::SelectInst>(&instruction);
  const auto* test = select ? llvm::dyn_cast<llvm::FCmpInst>(select->getCondition()) : nullptr;
  return test != nullptr && llvm::is_contained(test->operands(), select->getTrueValue()) &&
         llvm::is_contained(test->operands(), select->getFalseValue());
}

Action action_of(const Instruction& instruction) {
  if (picks_by_comparing(instruction)) return Action::choose;
  switch (instruction.getOpcode()) {
    case Instruction::FAdd: return Action::add;
    case Instruction::FMul: return Action::multiply;
    case Instruction::FSub: return Action::subtract;
    case Instruction::FDiv:
    case Instruction::FRem: return Action::divide;
    case Instruction::FCmp:
    case Instruction::ICmp:
    case Instruction::Switch: return Action::compare;
    case Instruction::AtomicRMW:
      return llvm::cast<llvm::AtomicRMWInst>(instruction).getOperation() ==
                     llvm::AtomicRMWInst::FAdd
                 ? Action::atomic_add
                 : Action::other;
    // Narrow formats travel as integers, and are packed and unpacked with shifts and masks.
    case Instruction::And:
    case Instruction::Or:
    case Instruction::Xor:
    case Instruction::Shl:
    case Instruction::LShr:
    case Instruction::AShr:
    case Instruction::Trunc:
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::BitCast:
    case Instruction::FNeg:
    case Instruction::PHI:
    case Instruction::Select:
    case Instruction::Freeze:
    case Instruction::InsertValue:
    case Instruction::ExtractValue:
    case Instruction::InsertElement:
    case Instruction::ExtractElement:
    case Instruction::ShuffleVector: return Action::move;
    default: return Action::other;
  }
}

}  // namespace

llvm::SmallVector<const llvm::Value*> data_of(const Instruction& instruction) {
  llvm::SmallVector<const llvm::Value*> data;
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  for (const llvm::Value* operand : call != nullptr ? call->args() : instruction.operands()) {
    const llvm::Type* type = operand->getType()->getScalarType();
    const bool is_setting = llvm::isa<llvm::ConstantInt>(operand) &&
                            !llvm::isa<llvm::PHINode, llvm::SelectInst>(instruction);
    if (!is_setting && !type->isIntegerTy(1) && !type->isMetadataTy()) data.push_back(operand);
  }
  return data;
}

Role Meanings::find_role(const llvm::Function& function) {
  if (function.isIntrinsic()) return role_of_intrinsic(function.getName());
  return role_by_name(bare_name(function), function.getName(), sources_.owner(function));
}

const Role& Meanings::role_of(const llvm::Function& function) {
  const auto [entry, added] = roles_.try_emplace(&function);
  if (added) entry->second = find_role(function);
  return entry->second;
}

void Meanings::set_role(const llvm::Function& function, Role role) {
  roles_[&function] = std::move(role);
}

const Role& Meanings::role_of(const llvm::DISubprogram& function) {
  const auto [entry, added] = roles_.try_emplace(&function);
  if (added) {
    entry->second = role_by_name(function.getName().split('<').first,
                                 llvm::StringRef(function.getFilename()).rsplit('/').second,
                                 sources_.owner(function));
  }
  return entry->second;
}

const Role& Meanings::role_of_conversion(const Format* from, const Format* to, bool directed) {
  Role& role = casts_.try_emplace({from, to, directed}, conversion(from, to)).first->second;
  role.directed = directed;
  return role;
}

const Role& Meanings::role_of_cast(const Instruction& cast) {
  return role_of_conversion(format_of(cast.getOperand(0)->getType()), format_of(cast.getType()),
                            false);
}

const Role& Meanings::role_of_call(const llvm::CallBase& call) {
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
    const auto [entry, added] = roles_.try_emplace(assembly);
    if (added) entry->second = role_of_assembly(assembly->getAsmString());
    return entry->second;
  }
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr) return plain(Action::other);
  switch (callee->getIntrinsicID()) {
    case llvm::Intrinsic::fptrunc_round:
    case llvm::Intrinsic::vp_fptrunc:
    case llvm::Intrinsic::vp_fpext:
    case llvm::Intrinsic::experimental_constrained_fptrunc:
    case llvm::Intrinsic::experimental_constrained_fpext: return role_of_cast(call);
    case llvm::Intrinsic::x86_vcvtps2ph_128:
    case llvm::Intrinsic::x86_vcvtps2ph_256:
    case llvm::Intrinsic::x86_avx512_mask_vcvtps2ph_512:
      return role_of_conversion(format_named("f32"), format_named("f16"), is_directed_f16c(call));
    default: return role_of(*callee);
  }
}

const Role& Meanings::role_of(const Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) return role_of_call(*call);
  if (llvm::isa<llvm::FPTruncInst, llvm::FPExtInst>(instruction)) return role_of_cast(instruction);
  if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(instruction) &&
      is_16_bit_float(instruction.getType())) {
    return role_of_cast(instruction);
  }
  if (truncates_float(instruction)) {
    return role_of_conversion(format_named("f32"), format_named("bf16"), true);
  }
  return plain(action_of(instruction));
}

// The outermost known function wins: what it calls is its own affair.
Step Meanings::inlined_from(const llvm::DILocation* location) {
  const llvm::DILocation* call = location == nullptr ? nullptr : location->getInlinedAt();
  if (call == nullptr) return {};
  if (const auto found = groups_.find(call); found != groups_.end() && call->isDistinct()) {
    return found->second;
  }
  Step step = inlined_from(call);
  if (step.group == nullptr) {
    const Role& role = role_of(*location->getScope()->getSubprogram());
    if (role.known()) step = {&role, call};
  }
  return groups_[call] = step;
}

Step Meanings::step_of(const Instruction& instruction) {
  const bool computes = !instruction.getType()->isVoidTy() &&
                        !instruction.getType()->isPointerTy() &&
                        !llvm::isa<llvm::LoadInst>(instruction);
  if (computes) {
    if (const Step step = inlined_from(instruction.getDebugLoc().get()); step.group != nullptr) {
      return step;
    }
  }
  return {&role_of(instruction)};
}

const Format* Meanings::narrow_arithmetic(const Instruction& instruction) {
  const Role& role = *step_of(instruction).role;
  if (!role.can_accumulate() && role.action != Action::atomic_add && role.action != Action::exp)
    return nullptr;
  return is_16_bit_float(instruction.getType()) ? format_of(instruction.getType()) : role.in;
}

std::vector<const llvm::Value*> Meanings::origins(
    llvm::ArrayRef<const llvm::Value*> values,
    llvm::function_ref<bool(const Instruction&)> stops_at) {
  llvm::SmallVector<const llvm::Value*> pending(values);
  llvm::DenseSet<const llvm::Value*> seen;
  std::vector<const llvm::Value*> found;
  while (!pending.empty()) {
    const llvm::Value* value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    const auto* instruction = llvm::dyn_cast<Instruction>(value);
    const Action action = instruction != nullptr && !(stops_at && stops_at(*instruction))
                              ? step_of(*instruction).role->action
                              : Action::other;
    const size_t before = pending.size();
    if (action == Action::choose || action == Action::move) pending.append(data_of(*instruction));
    if (pending.size() == before) found.push_back(value);
  }
  return found;
}

}  // namespace ulpine::scan
