#include "passes/flow.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>

#include <tuple>

#include "passes/memory.h"
#include "passes/prepare.h"

namespace ulpine::scan {
namespace {

using llvm::CallBase;
using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Loop;
using llvm::Value;

// Operations that may lie between a conversion and its hazard, as in exp(h * scale + bias).
constexpr int kMostOperations = 2;

bool amplifies(Action action) {
  return action == Action::exp || action == Action::log || action == Action::divide ||
         action == Action::subtract || action == Action::periodic;
}

bool same_format(const Format* a, const Format* b) {
  return a == b || is_variant(*a, *b) || is_variant(*b, *a);
}

// A value that came from the conversion, and what happened on the way.
struct Trace {
  const Value* value;
  const Format* format;
  const Instruction* origin;  // where it entered this function, unless as an argument
  const llvm::DILocation* group = nullptr;
  const CallBase* entered_by = nullptr;
  const Instruction* widened_by = nullptr;
  int operations = 0;
  bool chosen = false;  // it has been through abs, min or max
};

}  // namespace

class Flow::Walk {
 public:
  Walk(Flow& flow, const Cast& cast) : flow_(flow), narrows_(cast.role.narrows()) {
    for (const Instruction* instruction : cast.instructions) {
      reach({nullptr, cast.role.to, instruction, cast.group}, instruction);
      // A function that converts a whole row leaves it in memory.
      if (instruction->getType()->isVoidTy()) note(Hazard::store, *instruction);
    }
  }

  Fate run() {
    // Breadth first, so that the nearest witness is the one that is shown.
    for (size_t next = 0; next < pending_.size() && (narrows_ || fate_.hazards.empty()); ++next) {
      const Trace trace = pending_[next];
      if (const auto* copy = dyn_cast<llvm::MemTransferInst>(trace.value)) write(trace, *copy);
      for (const llvm::Use& use : trace.value->uses()) {
        if (const auto* user = dyn_cast<Instruction>(use.getUser())) visit(trace, *user, use);
      }
    }
    return fate_;
  }

 private:
  void reach(Trace trace, const Value* value) {
    trace.value = value;
    const int state = trace.operations * 4 + (trace.chosen ? 2 : 0) + (trace.widened_by ? 1 : 0);
    if (seen_.insert({value, trace.entered_by, state}).second) pending_.push_back(trace);
  }

  void note(Hazard hazard, const Instruction& witness) {
    fate_.hazards.try_emplace(narrows_ ? hazard : Hazard::widening, &witness);
  }

  // The value itself is needed here.
  void use(const Trace& trace, Hazard hazard, const Instruction& user) {
    if (trace.operations > 0) return;
    note(hazard, user);
    if (trace.widened_by != nullptr) note(Hazard::round_trip, *trace.widened_by);
  }

  void leave(const Trace& trace, Hazard hazard, const Instruction& user) {
    if (!trace.chosen) use(trace, hazard, user);
  }

  void visit(Trace trace, const Instruction& user, const llvm::Use& operand) {
    if (isa<llvm::StoreInst>(user)) return write(trace, user);
    if (isa<llvm::ReturnInst>(user)) return give_back(trace, user);
    if (isa<llvm::BranchInst, llvm::SwitchInst>(user)) return;
    const Step step = flow_.meanings_.step_of(user);
    if (step.group != nullptr && step.group == trace.group) return reach(trace, &user);
    const Action action = step.role->action;
    // The optimiser leaves the phis inside an inlined function without a place.
    if (step.group != nullptr || action != Action::move) trace.group = step.group;
    switch (action) {
      case Action::move: return reach(trace, &user);
      case Action::convert: return convert(trace, user, *step.role);
      case Action::compare: fate_.why_harmless = "it is only compared"; return;
      case Action::round: fate_.why_harmless = "it is only rounded to a whole number"; return;
      case Action::print: fate_.why_harmless = "it is only printed"; return;
      case Action::choose:
        fate_.why_harmless = "it is only used by abs, min or max";
        trace.chosen = true;
        if (narrows_) reach(trace, &user);
        return;
      case Action::atomic_add:
        use(trace, Hazard::arithmetic, user);
        return note(Hazard::accumulation, user);
      case Action::unknown: return enter(trace, llvm::cast<CallBase>(user), operand.getOperandNo());
      case Action::other: return leave(trace, Hazard::arithmetic, user);
      default: return compute(trace, user, *step.role);
    }
  }

  void convert(Trace trace, const Instruction& user, const Role& role) {
    if (trace.operations == 0) {
      // Memory that is used for several formats in turn.
      if (!same_format(role.from, trace.format)) return leave(trace, Hazard::store, user);
      if (narrows_ && !role.narrows() && trace.widened_by == nullptr) trace.widened_by = &user;
      trace.format = role.to;
    }
    reach(trace, &user);
  }

  void compute(Trace trace, const Instruction& user, const Role& role) {
    use(trace, Hazard::arithmetic, user);
    if (!narrows_) return;
    if (amplifies(role.action)) note(Hazard::sensitive, user);
    if (role.can_accumulate() && trace.origin != nullptr &&
        !fate_.hazards.contains(Hazard::accumulation)) {
      const auto holds_origin = [&](const Loop* loop) { return loop->contains(trace.origin); };
      if (llvm::any_of(flow_.accumulates_in(user), holds_origin) ||
          flow_.accumulates_in_caller(user)) {
        note(Hazard::accumulation, user);
      }
    }
    if (++trace.operations <= kMostOperations) reach(trace, &user);
  }

  void write(Trace trace, const Instruction& writer) {
    Memory& memory = flow_.memory_of(*writer.getFunction());
    const std::vector<Read>& reads = memory.reads_of(writer);
    if (reads.empty() || !memory.is_private(writer)) leave(trace, Hazard::store, writer);
    trace.group = nullptr;
    for (const Read& one : reads) {
      // Guesses about memory, on top of arithmetic, would link everything to everything.
      if (trace.operations == 0 || one.same_address) read(trace, one);
    }
  }

  void read(const Trace& trace, const Read& read) {
    const auto* call = dyn_cast<CallBase>(read.reader);
    if (call == nullptr || isa<llvm::MemTransferInst>(call)) return reach(trace, read.reader);
    for (const llvm::Use& argument : call->args()) {
      if (argument != read.pointer) continue;
      if (flow_.meanings_.role_of(*call).known()) {
        visit(trace, *call, argument);
      } else {
        enter(trace, *call, argument.getOperandNo());
      }
    }
  }

  void enter(Trace trace, const CallBase& call, unsigned index) {
    const llvm::Function* callee = call.getCalledFunction();
    if (is_skipped(*callee) || !is_prepared(*callee) || index >= callee->arg_size()) {
      return leave(trace, Hazard::arithmetic, call);
    }
    const llvm::Argument* argument = callee->getArg(index);
    trace.entered_by = &call;
    trace.origin = nullptr;
    if (!argument->getType()->isPointerTy()) return reach(trace, argument);
    leave(trace, Hazard::store, call);  // the callee may keep the address
    if (!seen_.insert({argument, &call, -1}).second) return;
    for (const Read& one : flow_.memory_of(*callee).reads_through(*argument)) read(trace, one);
  }

  void give_back(Trace trace, const Instruction& exit) {
    const llvm::Function& function = *exit.getFunction();
    std::vector<const CallBase*> calls{trace.entered_by};
    if (trace.entered_by == nullptr) {
      calls = calls_of(function);
      if (calls.empty() || !function.isDiscardableIfUnused() || function.hasAddressTaken()) {
        leave(trace, Hazard::store, exit);
      }
    }
    trace.entered_by = nullptr;
    trace.group = nullptr;
    for (const CallBase* call : calls) {
      trace.origin = call;
      reach(trace, call);
    }
  }

  Flow& flow_;
  bool narrows_;
  Fate fate_;
  std::vector<Trace> pending_;
  llvm::DenseSet<std::tuple<const Value*, const CallBase*, int>> seen_;
};

Flow::Flow(Meanings& meanings) : meanings_(meanings) {}
Flow::~Flow() = default;

Fate Flow::fate_of(const Cast& cast) { return Walk(*this, cast).run(); }

bool Flow::accumulates(const Instruction& arithmetic) {
  return !accumulates_in(arithmetic).empty() || accumulates_in_caller(arithmetic);
}

Memory& Flow::memory_of(const llvm::Function& function) {
  std::unique_ptr<Memory>& memory = memories_[&function];
  if (memory == nullptr) memory = std::make_unique<Memory>(function);
  return *memory;
}

const std::vector<const Loop*>& Flow::accumulates_in(const Instruction& arithmetic) {
  const auto [entry, added] = accumulations_.try_emplace(&arithmetic);
  std::vector<const Loop*>& found = entry->second;
  if (!added) return found;
  Memory& memory = memory_of(*arithmetic.getFunction());
  const Loop* innermost = memory.loops().getLoopFor(arithmetic.getParent());
  if (innermost == nullptr) return found;
  const Loop* outermost = innermost->getOutermostLoop();

  // Each value with the outermost loop that was gone round on the way to it.
  llvm::SmallVector<std::pair<const Instruction*, const Loop*>> pending{{&arithmetic, nullptr}};
  llvm::DenseSet<std::pair<const Instruction*, const Loop*>> seen;
  const auto reach = [&](const Instruction* next, const Loop* so_far, const Loop* round) {
    const bool wider = round != nullptr && round->contains(&arithmetic) &&
                       (so_far == nullptr || round->contains(so_far));
    const Loop* loop = wider ? round : so_far;
    if (!outermost->contains(next) || !seen.insert({next, loop}).second) return;
    if (next != &arithmetic) {
      pending.emplace_back(next, loop);
    } else if (loop != nullptr) {
      found.push_back(loop);
    }
  };
  while (!pending.empty()) {
    const auto [value, loop] = pending.pop_back_val();
    if (isa<llvm::StoreInst, llvm::MemTransferInst>(value)) {
      for (const Read& read : memory.reads_of(*value)) {
        if (read.same_address) reach(read.reader, loop, read.carried_by);
      }
    }
    for (const llvm::Use& use : value->uses()) {
      const auto* user = llvm::cast<Instruction>(use.getUser());
      const Role& role = *meanings_.step_of(*user).role;
      if (role.action != Action::move && !role.converts() && role.known() &&
          !role.can_accumulate() && !isa<llvm::StoreInst>(user)) {
        continue;
      }
      const Loop* round = nullptr;
      if (const auto* phi = dyn_cast<llvm::PHINode>(user);
          phi != nullptr && memory.loops().isLoopHeader(phi->getParent())) {
        round = memory.loops().getLoopFor(phi->getParent());
        if (!round->contains(phi->getIncomingBlock(use))) round = nullptr;
      }
      reach(user, loop, round);
    }
  }
  return found;
}

bool Flow::accumulates_in_caller(const Instruction& arithmetic) {
  const auto [entry, added] = accumulations_in_callers_.try_emplace(&arithmetic, false);
  if (!added) return entry->second;
  // What lies before or after it, with only copies and conversions between.
  const auto neighbours = [&](const auto& next_to) {
    llvm::SmallSetVector<const Instruction*, 16> found;
    found.insert(&arithmetic);
    for (size_t i = 0; i < found.size(); ++i) {
      const Action action = meanings_.step_of(*found[i]).role->action;
      if (i > 0 && action != Action::move && action != Action::convert) continue;
      for (const Value* value : next_to(found[i])) {
        if (const auto* instruction = dyn_cast<Instruction>(value)) found.insert(instruction);
      }
    }
    return found;
  };
  const auto before = neighbours([](const Instruction* at) { return at->operand_values(); });
  const llvm::Function& function = *arithmetic.getFunction();
  for (const Instruction* store : neighbours([](const Instruction* at) { return at->users(); })) {
    const auto reads_it = [&](const Instruction* load) {
      return isa<llvm::LoadInst>(load) && memory_of(function).carries_between_calls(*store, *load);
    };
    if (!isa<llvm::StoreInst>(store) || llvm::none_of(before, reads_it)) continue;
    for (const CallBase* call : calls_of(function)) {
      entry->second |= call->getFunctionType() == function.getFunctionType() &&
                       memory_of(*call->getFunction()).repeats(*call, store->getOperand(1));
    }
  }
  return entry->second;
}

}  // namespace ulpine::scan
