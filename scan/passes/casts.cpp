#include "passes/casts.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <deque>
#include <tuple>

#include "passes/flow.h"
#include "passes/prepare.h"
#include "passes/ranges.h"

namespace ulpine::scan {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

// The integer that it was made from, or null.
const Value* integer_behind(const Value* value) {
  return isa<llvm::SIToFPInst, llvm::UIToFPInst>(value)
             ? llvm::cast<Instruction>(value)->getOperand(0)
             : nullptr;
}

// CUDA names the variant of fp8 by an argument, and the classes by their names.
const Format* settled(const Format* format, const Cast& cast, Meanings& meanings) {
  if (format->name != "f8" && format->name != "f6") return format;
  const Instruction& first = *cast.instructions.front();
  if (const auto* call = dyn_cast<llvm::CallBase>(&first);
      call != nullptr && cast.group == nullptr && call->arg_size() > 1) {
    if (const auto* choice = dyn_cast<llvm::ConstantInt>(call->getArgOperand(
            call->arg_size() - (format->name == "f6" && cast.role.narrows() ? 2 : 1)))) {
      return variant_in(choice->isZero() ? "e4m3 e2m3" : "e5m2 e3m2", format);
    }
  }
  std::string clues;
  for (const Instruction* instruction : cast.instructions) {
    const Role& own = meanings.role_of(*instruction);
    if (own.converts()) clues.append(own.from->name).append(own.to->name);
  }
  if (variant_in(clues, format) != format) return variant_in(clues, format);
  for (const auto* frame = first.getDebugLoc().get(); frame && frame->getInlinedAt();
       frame = frame->getInlinedAt()) {
    const llvm::DISubprogram* function = frame->getScope()->getSubprogram();
    clues = (function->getName() + function->getLinkageName().take_front(32)).str();
    if (variant_in(clues, format) != format) break;
  }
  return variant_in(clues, format);
}

void add_hazard(std::optional<OutOfRange> found, const Instruction& at, Fate& fate) {
  if (!found) return;
  fate.hazards.try_emplace(found->hazard, &at);
  fate.reasons.try_emplace(found->hazard, std::move(found->reason));
}

// The conversions of one function.
class Casts {
 public:
  Casts(const llvm::Function& function, Sources& sources, Meanings& meanings)
      : sources_(sources), meanings_(meanings) {
    llvm::DenseMap<const llvm::DILocation*, Cast*> groups;
    for (const Instruction& instruction : llvm::instructions(function)) {
      const Step step = meanings.step_of(instruction);
      if (!step.role->converts()) continue;
      Cast* cast = step.group != nullptr ? groups.lookup(step.group) : nullptr;
      if (cast == nullptr) cast = &all_.emplace_back(Cast{*step.role, step.group});
      if (step.group != nullptr) groups[step.group] = cast;
      cast->instructions.push_back(&instruction);
      cast_of_[&instruction] = cast;
    }
    for (Cast& cast : all_) {
      cast.role.from = settled(cast.role.from, cast, meanings);
      cast.role.to = settled(cast.role.to, cast, meanings);
    }
    for (Cast& cast : all_) join_first_leg(cast);
  }

  std::vector<const Cast*> whole() const {
    std::vector<const Cast*> casts;
    for (const Cast& cast : all_) {
      if (!first_legs_.contains(&cast)) casts.push_back(&cast);
    }
    return casts;
  }

  // Whether all that it can be given fits the narrow format already.
  bool is_exact(const Cast& cast) {
    const Instruction& first = *cast.instructions.front();
    const auto holds = [&](const Value* integer) {
      return holds_integer(*cast.role.to, *integer, first.getDataLayout());
    };
    if (cast.role.from->name == "int") return holds(first.getOperand(0));
    const std::vector<const Value*> values = origins(cast);
    return cast.role.narrows() && !values.empty() && llvm::all_of(values, [&](const Value* value) {
             if (const auto* constant = dyn_cast<llvm::Constant>(value)) {
               return holds_exactly(*cast.role.to, *constant);
             }
             if (const Value* integer = integer_behind(value); integer && holds(integer))
               return true;
             const Cast* before = cast_of_.lookup(value);
             return before != nullptr &&
                    fits(before->role.narrows() ? *before->role.to : *before->role.from,
                         *cast.role.to);
           });
  }

  // Adds the hazards that lie in what it is given, and in how it rounds.
  void judge_operands(const Cast& cast, Ranges& ranges, Fate& fate) {
    if (!cast.role.narrows()) return;
    const Format& to = *cast.role.to;
    const Instruction& last = *cast.instructions.back();
    // An inlined conversion has constants of its own.
    if (cast.group == nullptr) add_hazard(ranges.of_constants(operands_of(cast), to), last, fate);
    if (fate.hazards.empty() || !is_narrow(to)) return;
    if (cast.role.directed) fate.hazards.try_emplace(Hazard::truncation, &last);
    const std::vector<const Value*> values = origins(cast);
    for (const Value* value : values) {
      add_hazard(ranges.of_power(*value, to), last, fate);
      add_hazard(ranges.of_exponential(*value, last, to), last, fate);
    }
    const auto use = fate.hazards.find(Hazard::arithmetic);
    if (use != fate.hazards.end() && (cast.role.from->name == "int" ||
                                      (!values.empty() && llvm::all_of(values, integer_behind)))) {
      fate.hazards.try_emplace(Hazard::integer, use->second);
      fate.reasons[Hazard::integer] = "not all above " + std::to_string(1 << to.precision) + " fit";
    }
  }

 private:
  static llvm::SmallVector<const Value*> operands_of(const Cast& cast) {
    llvm::SmallVector<const Value*> operands;
    for (const Instruction* instruction : cast.instructions) operands.append(data_of(*instruction));
    llvm::erase_if(operands, [&](const Value* operand) {
      return llvm::is_contained(cast.instructions, operand);
    });
    return operands;
  }

  // Bit operations on a wide value can make any other.
  std::vector<const Value*> origins(const Cast& cast) {
    std::vector<const Value*> found =
        meanings_.origins(operands_of(cast), [](const Instruction& at) { return at.isBinaryOp(); });
    llvm::erase_if(
        found, [&](const Value* value) { return llvm::is_contained(cast.instructions, value); });
    return found;
  }

  // A library goes from fp8 to float by way of half: to its user, that is one conversion.
  void join_first_leg(Cast& cast) {
    const llvm::DILocation* own = cast.instructions.front()->getDebugLoc().get();
    const llvm::DILocation* call = sources_.user_frame(own);
    if (call == own) return;
    std::vector<const Cast*> legs;
    for (const Value* value : origins(cast)) {
      if (isa<llvm::Constant>(value)) continue;
      const Cast* leg = cast_of_.lookup(value);
      if (leg == nullptr || leg->role.to != cast.role.from ||
          leg->role.narrows() != cast.role.narrows()) {
        return;
      }
      const llvm::DILocation* other = leg->instructions.front()->getDebugLoc().get();
      if (other == call || sources_.user_frame(other) != call) return;
      legs.push_back(leg);
    }
    if (legs.empty()) return;
    cast.role.from = legs.front()->role.from;
    first_legs_.insert(legs.begin(), legs.end());
  }

  Sources& sources_;
  Meanings& meanings_;
  std::deque<Cast> all_;
  llvm::DenseMap<const Value*, const Cast*> cast_of_;
  llvm::DenseSet<const Cast*> first_legs_;
};

using SiteKey = std::tuple<std::string, unsigned, std::string_view, std::string_view>;

void record(const Cast& cast, const Fate& fate, Sources& sources,
            std::map<SiteKey, CastSite>& sites) {
  const Hazard gravest = fate.hazards.empty() ? Hazard::harmless : fate.hazards.begin()->first;
  for (const Place& place : sources.places_of(*cast.instructions.back())) {
    const auto [entry, added] =
        sites.try_emplace({place.file, place.line, cast.role.from->name, cast.role.to->name},
                          CastSite{place, cast.role.from, cast.role.to, gravest});
    CastSite& site = entry->second;
    if (!place.through.empty()) site.through.insert(place.through);
    for (const auto& found : fate.hazards) site.hazards.insert(found.first);
    if (!added && gravest >= site.hazard) continue;
    site.place = place;
    site.hazard = gravest;
    site.reason = gravest == Hazard::harmless      ? std::string(fate.why_harmless)
                  : fate.reasons.contains(gravest) ? fate.reasons.at(gravest)
                                                   : "";
    if (gravest < Hazard::store) {
      site.witness = sources.places_of(*fate.hazards.begin()->second).front();
    }
  }
}

Fate fate_of_arithmetic(const Instruction& arithmetic, const Role& role, const Format& format,
                        Flow& flow, Ranges& ranges) {
  Fate fate;
  if (role.sums || role.action == Action::atomic_add ||
      (role.can_accumulate() && flow.accumulates(arithmetic))) {
    fate.hazards[Hazard::accumulation] = &arithmetic;
  }
  add_hazard(ranges.of_power(arithmetic, format), arithmetic, fate);
  add_hazard(ranges.of_exponential(arithmetic, arithmetic, format), arithmetic, fate);
  return fate;
}

// One warning is enough for `sum += half(x)`.
bool repeats_a_cast(const CastSite& site, const std::map<SiteKey, CastSite>& sites) {
  const Place& at = site.place;
  for (auto other = sites.lower_bound({at.file, at.line, "", ""});
       site.from == site.to && other != sites.end() && other->second.place.line == at.line &&
       other->second.place.file == at.file;
       ++other) {
    const CastSite& cast = other->second;
    if (cast.from != cast.to && cast.to == site.to && cast.hazard == site.hazard) return true;
  }
  return false;
}

}  // namespace

std::vector<CastSite> find_casts(const llvm::Module& module, Sources& sources, Meanings& meanings) {
  Flow flow(meanings);
  Ranges ranges(meanings, flow);
  // Without lines, each function's sites are kept apart.
  std::map<const llvm::Function*, std::map<SiteKey, CastSite>> sites;
  for (const llvm::Function& function : module) {
    if (is_skipped(function) || !is_prepared(function)) continue;
    Casts casts(function, sources, meanings);
    auto& table = sites[module.debug_compile_units().empty() ? &function : nullptr];
    for (const Cast* cast : casts.whole()) {
      if (!casts.is_exact(*cast)) {
        Fate fate = flow.fate_of(*cast);
        casts.judge_operands(*cast, ranges, fate);
        record(*cast, fate, sources, table);
      } else if (cast->role.from->name != "int") {
        record(*cast, {{}, "the value fits exactly"}, sources, table);
      }
    }
    // From the end, so that a line is told by its cube rather than by the square within it.
    for (const Instruction& instruction : llvm::reverse(llvm::instructions(function))) {
      const Format* format = meanings.narrow_arithmetic(instruction);
      if (format == nullptr) continue;
      const Role& role = *meanings.step_of(instruction).role;
      const Fate fate = fate_of_arithmetic(instruction, role, *format, flow, ranges);
      if (fate.hazards.empty()) continue;
      record({{role.action, format, format}, nullptr, {&instruction}}, fate, sources, table);
    }
  }
  std::vector<CastSite> all;
  for (const auto& table : llvm::make_second_range(sites)) {
    for (const CastSite& site : llvm::make_second_range(table)) {
      if (!repeats_a_cast(site, table)) all.push_back(site);
    }
  }
  return all;
}

}  // namespace ulpine::scan
