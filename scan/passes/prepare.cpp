#include "passes/prepare.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "passes/bits.h"

namespace ulpine::scan {
namespace {

using llvm::CallBase;
using llvm::Function;

constexpr llvm::StringLiteral kPrepared = "ulpine-prepared";

// Sizes in instructions. What is not inlined is still followed, but for all its callers at once.
constexpr unsigned kLargestToPrepare = 400;  // without a conversion, and as clang wrote it
constexpr unsigned kLargestToInline = 40;    // without a conversion
constexpr unsigned kLargestUserConverter = 100;
constexpr unsigned kLargestLibraryConverter = 500;
constexpr unsigned kMostGrowth = 20000;
constexpr uint64_t kWidestValue = 128;  // bytes
constexpr int kMostConversions = 4;     // in a row

class Promoter {
 public:
  Promoter() {
    analyses_.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    analyses_.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    analyses_.registerPass([] { return llvm::AssumptionAnalysis(); });
    analyses_.registerPass([] { return llvm::TargetIRAnalysis(); });
  }

  // Scalars first, which is much cheaper, and often leaves SROA nothing to do.
  void run(Function& function) {
    auto& tree = analyses_.getResult<llvm::DominatorTreeAnalysis>(function);
    bool any_left = false;
    for (bool again = true; again;) {
      std::vector<llvm::AllocaInst*> scalars;
      any_left = false;
      for (llvm::Instruction& instruction : function.getEntryBlock()) {
        auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (variable == nullptr) continue;
        if (llvm::isAllocaPromotable(variable)) {
          scalars.push_back(variable);
        } else {
          any_left = true;
        }
      }
      llvm::PromoteMemToReg(scalars, tree);
      again = any_left && !scalars.empty();
    }
    if (any_left) llvm::SROAPass(llvm::SROAOptions::PreserveCFG).run(function, analyses_);
    analyses_.clear();
  }

 private:
  llvm::FunctionAnalysisManager analyses_;
};

// Index arithmetic and the like need not be looked into.
bool may_carry_numbers(const Function& function) {
  const auto carries = [](const llvm::Type* type) {
    return !type->isVoidTy() && !type->isIntegerTy(1) && !type->isIntegerTy(32) &&
           !type->isIntegerTy(64);
  };
  return llvm::any_of(function.getFunctionType()->subtypes(), carries);
}

bool takes_float(const Function& function) {
  return llvm::any_of(function.args(),
                      [](const llvm::Argument& given) { return given.getType()->isFloatTy(); });
}

bool could_convert(const Function& function, const Role& role) {
  const auto holds = [](const llvm::Type* type, const Format* format) {
    if (format->name == "f32") return type->isFloatTy();
    return format->name == "f64" ? type->isDoubleTy() : !type->isVoidTy() && !type->isFloatTy();
  };
  return function.arg_size() == 1 && holds(function.getArg(0)->getType(), role.from) &&
         holds(function.getReturnType(), role.to) && !function.getReturnType()->isPointerTy();
}

uint64_t bytes_behind(const CallBase& call, unsigned index) {
  llvm::Type* type = call.getParamByValType(index);
  if (type == nullptr) type = call.getParamStructRetType(index);
  const uint64_t bytes = type != nullptr
                             ? call.getDataLayout().getTypeStoreSize(type).getKnownMinValue()
                             : call.getParamDereferenceableBytes(index);
  return bytes <= kWidestValue ? bytes : 0;
}

class Preparer {
 public:
  Preparer(Sources& sources, Meanings& meanings) : sources_(sources), meanings_(meanings) {}

  void run(llvm::Module& module) {
    std::vector<Function*> functions;
    for (Function& function : module) {
      if (is_skipped(function)) continue;
      functions.push_back(&function);
      // Line tables leave mangled names out, and inlining would lose them.
      if (llvm::DISubprogram* debug = function.getSubprogram()) {
        debug->replaceLinkageName(llvm::MDString::get(module.getContext(), function.getName()));
      }
    }
    std::vector<Function*> entries;
    for (Function* function : functions) {
      const bool is_entry = function->use_empty() || function->hasAddressTaken() ||
                            !function->isDiscardableIfUnused();
      if (is_entry && !meanings_.role_of(*function).known()) entries.push_back(function);
    }
    for (Function* function : entries) {
      if (!function->use_empty()) called_.insert(function);
    }
    for (Function* function : entries) survey(*function);
    // Their callers stand for them.
    llvm::erase_if(entries, [&](Function* function) {
      return called_.contains(function) && sources_.is_helper(*function) &&
             !function->hasAddressTaken();
    });
    skip_all_but_reached_from(entries, functions);
  }

 private:
  struct Facts {
    bool converts = false;  // or computes in a narrow format, once its callees are inlined
    bool converts_below = false;
    bool busy = true;
    unsigned size = 0;
  };

  bool has_body_to_read(const Function* function) {
    return function != nullptr && !function->isDeclaration() &&
           !meanings_.role_of(*function).known();
  }

  bool inlinable(const Function& function, const Facts& facts) {
    if (facts.busy || !is_prepared(function) || function.isVarArg()) return false;
    // The tensor cores' functions are one instruction amid many loads and stores.
    if (function.getName().starts_with("_ZN6nvcuda4wmma")) return true;
    if (!facts.converts) return facts.size <= kLargestToInline;
    return facts.size <= (sources_.owner(function) == Owner::user ? kLargestUserConverter
                                                                  : kLargestLibraryConverter);
  }

  // Callees first. Prepares the function if a converted value can appear in it.
  Facts& survey(Function& function) {
    const auto [entry, added] = facts_.try_emplace(&function);
    Facts& facts = entry->second;
    if (!added) return facts;
    bool receives = false;
    bool shifts = false;
    bool has_floats = false;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      ++facts.size;
      auto* call = llvm::dyn_cast<CallBase>(&instruction);
      if (Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
          has_body_to_read(callee)) {
        const Facts& below = survey(*callee);
        facts.converts |= below.converts && inlinable(*callee, below);
        facts.converts_below |= below.converts_below;
        receives |= below.converts_below && !callee->getReturnType()->isVoidTy();
      }
      facts.converts |= is_narrow_work(instruction);
      shifts |= may_drop_low_half(instruction);
      has_floats |= instruction.getType()->isFloatTy();
    }
    // Only with its variables in registers does it show whose bits are shifted.
    if (!facts.converts && shifts && (has_floats || takes_float(function))) {
      prepare(function, facts);
      facts.converts = llvm::any_of(llvm::instructions(function), truncates_float);
    }
    facts.converts_below |= facts.converts;
    if (!facts.converts_below) know_by_name(function);
    if ((facts.converts || receives) && !is_prepared(function)) prepare(function, facts);
    facts.busy = false;
    if (facts.converts && is_helper(function, facts)) sources_.mark_helper(function);
    return facts;
  }

  bool is_narrow_work(const llvm::Instruction& instruction) {
    return meanings_.step_of(instruction).role->converts() ||
           meanings_.narrow_arithmetic(instruction) != nullptr;
  }

  // It converts, and does at most one operation to each number, as from_float(x) or add(a, b)
  // does. So its callers decide whether that is harmful.
  bool is_helper(const Function& function, const Facts& facts) {
    if (function.use_empty() || sources_.owner(function) != Owner::user ||
        !inlinable(function, facts) || function.getCallingConv() == llvm::CallingConv::PTX_Kernel) {
      return false;
    }
    // The one line that calls a functor calls all the others too.
    const bool is_functor = bare_name(function) == "operator()";
    if (is_functor && function.getReturnType()->isVoidTy() && !function.hasStructRetAttr()) {
      return false;
    }
    return llvm::none_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
      return meanings_.step_of(instruction).role->computes() &&
             (is_functor || follows_arithmetic(instruction));
    });
  }

  bool follows_arithmetic(const llvm::Instruction& instruction, int conversions = 0) {
    return llvm::any_of(meanings_.origins(data_of(instruction)), [&](const llvm::Value* value) {
      const auto* before = llvm::dyn_cast<llvm::Instruction>(value);
      if (before == nullptr) return false;
      const Role& role = *meanings_.step_of(*before).role;
      return role.computes() || (role.converts() && conversions < kMostConversions &&
                                 follows_arithmetic(*before, conversions + 1));
    });
  }

  // A project's own conversion in software holds nothing but shifts and masks.
  void know_by_name(Function& function) {
    if (function.arg_size() != 1) return;
    const Role role = role_of_conversion_name(bare_name(function));
    if (role.known() && could_convert(function, role)) meanings_.set_role(function, role);
  }

  void prepare(Function& function, Facts& facts) {
    facts.busy = true;
    std::vector<CallBase*> calls;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* call = llvm::dyn_cast<CallBase>(&instruction)) calls.push_back(call);
    }
    unsigned growth = 0;
    // From the end, so that splitting a long block moves each instruction once.
    for (CallBase* call : llvm::reverse(calls)) {
      Function* callee = call->getCalledFunction();
      if (callee == nullptr || callee->isIntrinsic()) continue;
      if (meanings_.role_of(*callee).known()) pass_by_value(*call);
      if (!has_body_to_read(callee)) continue;
      Facts& below = survey(*callee);
      if (!below.busy && !is_prepared(*callee) && below.size <= kLargestToPrepare &&
          may_carry_numbers(*callee)) {
        prepare(*callee, below);
      }
      if (growth < kMostGrowth && inlinable(*callee, below)) {
        llvm::InlineFunctionInfo unused;
        llvm::InlineFunction(*call, unused, false, nullptr, false);
        growth += below.size;
      }
    }
    promoter_.run(function);
    function.addFnAttr(kPrepared);
    facts.size = function.getInstructionCount();
    facts.busy = false;
  }

  // Structs reach a known function through memory. A stand-in that takes and returns their bits
  // lets them live in registers.
  void pass_by_value(CallBase& original) {
    const uint64_t referenced = original.getRetDereferenceableBytes();
    const auto indices = llvm::seq(original.arg_size());
    if (referenced > kWidestValue ||
        llvm::none_of(indices, [&](unsigned i) { return bytes_behind(original, i) != 0; })) {
      return;
    }
    auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&original);
    CallBase& call = invoke != nullptr ? *llvm::changeToCall(invoke) : original;
    llvm::IRBuilder<> builder(&call);
    llvm::SmallVector<llvm::Value*> values;
    llvm::Type* result = call.getType();
    llvm::Value* destination = nullptr;
    for (const unsigned i : indices) {
      llvm::Value* value = call.getArgOperand(i);
      const uint64_t bytes = bytes_behind(call, i);
      if (bytes != 0 && call.paramHasAttr(i, llvm::Attribute::StructRet)) {
        result = builder.getIntNTy(8 * bytes);
        destination = value;
      } else {
        values.push_back(bytes == 0 ? value
                                    : builder.CreateLoad(builder.getIntNTy(8 * bytes), value));
      }
    }
    if (referenced != 0) {
      result = builder.getIntNTy(8 * referenced);
      llvm::IRBuilder<> top(&call.getFunction()->getEntryBlock().front());
      destination = top.CreatePointerCast(top.CreateAlloca(result), call.getType());
    }
    llvm::Value* value = builder.CreateCall(stand_in(*call.getCalledFunction(), result), values);
    if (destination != nullptr) builder.CreateStore(value, destination);
    if (!call.use_empty()) call.replaceAllUsesWith(referenced != 0 ? destination : value);
    call.eraseFromParent();
  }

  Function* stand_in(Function& known, llvm::Type* result) {
    Function*& made = stand_ins_[{&known, result}];
    if (made == nullptr) {
      made = Function::Create(llvm::FunctionType::get(result, true), Function::ExternalLinkage,
                              known.getName() + ".by_value", known.getParent());
      meanings_.set_role(*made, meanings_.role_of(known));
    }
    return made;
  }

  void skip_all_but_reached_from(std::vector<Function*> pending,
                                 const std::vector<Function*>& functions) {
    llvm::DenseSet<const Function*> reached(pending.begin(), pending.end());
    while (!pending.empty()) {
      Function* function = pending.back();
      pending.pop_back();
      for (llvm::Instruction& instruction : llvm::instructions(*function)) {
        auto* call = llvm::dyn_cast<CallBase>(&instruction);
        Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
        if (has_body_to_read(callee) && reached.insert(callee).second) pending.push_back(callee);
      }
    }
    for (Function* function : functions) {
      if (!reached.contains(function)) function->addFnAttr(kSkipped);
    }
  }

  Sources& sources_;
  Meanings& meanings_;
  Promoter promoter_;
  std::unordered_map<const Function*, Facts> facts_;
  llvm::DenseSet<const Function*> called_;  // the entries that have callers here too
  llvm::DenseMap<std::pair<Function*, llvm::Type*>, Function*> stand_ins_;
};

}  // namespace

void prepare(llvm::Module& module, Sources& sources, Meanings& meanings) {
  Preparer(sources, meanings).run(module);
}

bool is_prepared(const Function& function) { return function.hasFnAttribute(kPrepared); }

void promote_variables(llvm::Module& module) {
  Promoter promoter;
  for (Function& function : module) {
    if (!function.isDeclaration()) promoter.run(function);
  }
}

}  // namespace ulpine::scan
