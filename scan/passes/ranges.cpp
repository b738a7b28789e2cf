#include "passes/ranges.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <cmath>
#include <format>
#include <numbers>

#include "passes/memory.h"

namespace ulpine::scan {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::Value;

constexpr int kMostFactors = 16;
constexpr int kMostConversions = 4;    // in a row
constexpr double kOrdinarySize = 1e3;  // activations of trained models reach this

// Formats of fewer than 5 bits of exponent spend none on infinity.
double largest(const Format& format) {
  if (format.name == "f8e4m3") return 448;
  const int highest = (1 << (format.exponent - 1)) - (format.exponent < 5 ? 0 : 1);
  return std::ldexp(2 - std::ldexp(1, 1 - format.precision), highest);
}

double smallest(const Format& format) {
  return std::ldexp(1, 3 - (1 << (format.exponent - 1)) - format.precision);
}

std::optional<double> number_in(const Value* value) {
  const auto* number = dyn_cast<llvm::ConstantFP>(value);
  if (number == nullptr) return std::nullopt;
  llvm::APFloat wide = number->getValueAPF();
  bool rounded = false;
  wide.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &rounded);
  return wide.convertToDouble();
}

bool is_pow(const Role& role) { return role.math.find("pow") != std::string::npos; }

// The natural logarithm of the base of exp2, hexp10, cosh and the like.
double growth_of(llvm::StringRef math) {
  if (math.contains("exp10")) return std::numbers::ln10;
  return math.contains("exp2") || math.contains("ex2") ? std::numbers::ln2 : 1;
}

bool negates(const Instruction& instruction) {
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr ? call->getCalledOperand()->getName().contains("neg")
                         : instruction.getOpcode() == Instruction::FNeg;
}

}  // namespace

bool holds_exactly(const Format& format, const llvm::Constant& constant) {
  if (constant.isNullValue() || llvm::isa<llvm::UndefValue>(constant)) return true;
  const std::optional<double> number = number_in(&constant);
  if (!number) return false;
  if (*number == 0 || !std::isfinite(*number)) return *number == 0 || format.exponent >= 5;
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(*number, &exponent), format.precision);
  const int highest = 1 << (format.exponent - 1);
  return digits == std::trunc(digits) && exponent <= highest && exponent > 2 - highest;
}

bool holds_integer(const Format& format, const Value& integer, const llvm::DataLayout& layout) {
  if (!integer.getType()->isIntOrIntVectorTy()) return false;
  const auto* constant = dyn_cast<llvm::ConstantInt>(&integer);
  const unsigned zeros = constant != nullptr ? constant->getValue().countr_zero() : 0;
  // One of them is the sign.
  return llvm::ComputeMaxSignificantBits(&integer, layout) <= format.precision + 1 + zeros;
}

std::optional<OutOfRange> Ranges::of_constants(llvm::ArrayRef<const Value*> operands,
                                               const Format& format) {
  // The first value of a loop's variable, such as a running maximum, does not last.
  const auto starts_or_mangles = [&](const Instruction& at) {
    return at.isBinaryOp() ||
           (llvm::isa<llvm::PHINode>(at) &&
            flow_.memory_of(*at.getFunction()).loops().isLoopHeader(at.getParent()));
  };
  const auto or_chooses = [&](const Instruction& at) {
    return starts_or_mangles(at) || meanings_.step_of(at).role->action == Action::choose;
  };
  for (const Value* value : meanings_.origins(operands, or_chooses)) {
    const double size = std::abs(number_in(value).value_or(0));
    const double first_lost = largest(format) * (1 + std::ldexp(1, -format.precision - 1));
    if (std::isfinite(size) && size > first_lost) {
      return OutOfRange{Hazard::overflow,
                        std::format("the constant {:g} is above {:g}", size, largest(format))};
    }
  }
  // In max(x, 1e-12) the constant is there to be chosen.
  for (const Value* value : meanings_.origins(operands, starts_or_mangles)) {
    const double size = std::abs(number_in(value).value_or(0));
    if (size != 0 && size <= smallest(format) / 2) {
      return OutOfRange{Hazard::underflow,
                        std::format("the constant {:g} is below {:.2g}", size, smallest(format))};
    }
  }
  return std::nullopt;
}

struct Ranges::Product {
  uint64_t base = 0;  // its number
  double degree = 0;
  int factors = 0;
  double scale = 1;
};

// Looks through copies and conversions, as long as there is one way to go.
const Value* Ranges::source_of(const Value* value) {
  llvm::SmallVector<const Value*> operands{value};
  for (int conversions = 0; conversions < kMostConversions; ++conversions) {
    std::vector<const Value*> origins = meanings_.origins(operands, [&](const Instruction& at) {
      return meanings_.step_of(at).role->action == Action::choose;
    });
    llvm::erase_if(origins, llvm::IsaPred<llvm::UndefValue>);
    if (origins.size() != 1) break;
    value = origins.front();
    const auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || !meanings_.step_of(*instruction).role->converts()) break;
    operands = data_of(*instruction);
  }
  return value;
}

// As tanh(x), a clamped value or a quotient, such as a sigmoid, is.
bool Ranges::is_bounded(const Value* value) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return false;
  const Role& role = *meanings_.step_of(*instruction).role;
  if (role.action == Action::choose) {
    const auto is_limit = [&](const Value* operand) {
      const std::optional<double> limit = number_in(source_of(operand));
      return limit && *limit != 0;
    };
    return llvm::any_of(data_of(*instruction), is_limit);
  }
  return role.action == Action::periodic || role.action == Action::function ||
         role.action == Action::divide || role.action == Action::log;
}

// False if it is not a constant times a power of one value.
bool Ranges::add_factors(const Instruction& multiply, Product& product) {
  const llvm::SmallVector<const Value*> operands = data_of(multiply);
  if (operands.size() < 2) return false;
  for (const Value* operand : llvm::ArrayRef(operands).take_front(2)) {
    if (++product.factors > kMostFactors) return false;
    const Value* source = source_of(operand);
    const auto* inner = dyn_cast<Instruction>(source);
    if (const std::optional<double> constant = number_in(source)) {
      product.scale *= std::abs(*constant);
    } else if (inner != nullptr && meanings_.step_of(*inner).role->action == Action::multiply) {
      if (!add_factors(*inner, product)) return false;
    } else {
      const uint64_t base = flow_.memory_of(*multiply.getFunction()).number(operand);
      if (is_bounded(source) || (product.degree++ > 0 && base != product.base)) return false;
      product.base = base;
    }
  }
  return true;
}

bool Ranges::is_power(const Instruction& instruction, Product& product) {
  const Role& role = *meanings_.step_of(instruction).role;
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  const size_t operands = call != nullptr ? call->arg_size() : 0;
  if (is_pow(role) && operands == 2) {
    const Value* exponent = source_of(call->getArgOperand(1));
    const auto* whole = dyn_cast<llvm::ConstantInt>(exponent);
    product.degree = whole != nullptr ? whole->getValue().signedRoundToDouble()
                                      : number_in(exponent).value_or(0);
    const Value* base = source_of(call->getArgOperand(0));
    return !llvm::isa<llvm::Constant>(base) && !is_bounded(base);
  }
  const bool is_fused = role.action == Action::add && !role.sums && operands == 3;
  return (role.action == Action::multiply || is_fused) && add_factors(instruction, product);
}

std::optional<OutOfRange> Ranges::of_power(const Value& value, const Format& format) {
  const auto* instruction = dyn_cast<Instruction>(&value);
  Product product;
  if (instruction == nullptr || format.exponent > 5 || !is_power(*instruction, product) ||
      product.degree < 2) {
    return std::nullopt;
  }
  const double limit = std::pow(largest(format) / product.scale, 1.0 / product.degree);
  if (!(limit < kOrdinarySize)) return std::nullopt;
  return OutOfRange{Hazard::overflow,
                    std::format("x^{} does above x = {:.3g}", product.degree, limit)};
}

// Sums and products of a function's inputs may have any size. Whatever else may be the author's
// way to keep an exponent low: a difference, a negation, a minimum or a test.
class Ranges::Exponent {
 public:
  Exponent(Ranges& ranges, const llvm::Function& function, double limit)
      : ranges_(ranges),
        meanings_(ranges.meanings_),
        memory_(ranges.flow_.memory_of(function)),
        limit_(limit) {
    for (const Instruction& instruction : llvm::instructions(function)) {
      if (meanings_.step_of(instruction).role->action != Action::compare) continue;
      const llvm::SmallVector<const Value*> sides = data_of(instruction);
      if (llvm::none_of(sides, [&](const Value* side) { return constant(side) <= limit; }))
        continue;
      for (const Value* side : sides) tested_.insert(memory_.number(ranges.source_of(side)));
    }
  }

  bool is_unlimited(const Instruction& exponential) {
    return are_free(data_of(exponential)) && has_input_;
  }

 private:
  // NaN if it is none.
  double constant(const Value* value) { return number_in(ranges_.source_of(value)).value_or(NAN); }

  bool are_free(llvm::ArrayRef<const Value*> operands) {
    const auto stops = [&](const Instruction& at) {
      return negates(at) || meanings_.step_of(at).role->action == Action::choose;
    };
    return llvm::all_of(operands, [&](const Value* operand) {
      return llvm::all_of(meanings_.origins(operand, stops),
                          [&](const Value* value) { return is_free(value); });
    });
  }

  bool is_free(const Value* value) {
    if (llvm::isa<llvm::Constant>(value)) return !(number_in(value).value_or(0) < 0);
    const uint64_t number = memory_.number(value);
    if (open_.contains(number)) return true;  // a loop's sum
    // What stands twice may be a square.
    if (tested_.contains(number) || !seen_.insert(number).second) return false;
    open_.insert(number);
    const bool free = is_made_freely(*value);
    open_.erase(number);
    return free;
  }

  bool is_made_freely(const Value& value) {
    if (const auto* argument = dyn_cast<llvm::Argument>(&value))
      return has_input_ = calls_of(*argument->getParent()).empty();
    const auto& instruction = llvm::cast<Instruction>(value);
    if (llvm::isa<llvm::LoadInst>(instruction)) {
      return has_input_ = !memory_.may_have_written(instruction) &&
                          calls_of(*instruction.getFunction()).empty();
    }
    const llvm::SmallVector<const Value*> operands = data_of(instruction);
    switch (meanings_.step_of(instruction).role->action) {
      case Action::convert:
      case Action::multiply:
      case Action::add: return are_free(operands);
      case Action::divide: return operands.size() == 2 && are_free(operands.front());
      // As min(x, 88), which is made for float32.
      case Action::choose:
        return llvm::any_of(operands, [&](const Value* x) { return constant(x) > limit_; }) &&
               are_free(operands);
      default: return false;
    }
  }

  Ranges& ranges_;
  Meanings& meanings_;
  Memory& memory_;
  double limit_;
  llvm::DenseSet<uint64_t> tested_, seen_, open_;
  bool has_input_ = false;
};

// As in 2 / (exp(x) + 1), where infinity gives the right answer.
bool Ranges::only_divides(const Value& value) {
  llvm::SmallSetVector<const Value*, 16> reached;
  reached.insert(&value);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const llvm::User* user : reached[next]->users()) {
      const auto& use = *llvm::cast<Instruction>(user);
      const Action action = meanings_.step_of(use).role->action;
      const llvm::SmallVector<const Value*> operands = data_of(use);
      if (action == Action::move || action == Action::convert || action == Action::add) {
        reached.insert(&use);
      } else if (action != Action::divide ||
                 (operands.size() > 1 && operands.front() == reached[next])) {
        return false;
      }
    }
  }
  return true;
}

std::optional<OutOfRange> Ranges::of_exponential(const Value& value, const Value& result,
                                                 const Format& format) {
  const auto* instruction = dyn_cast<Instruction>(&value);
  if (instruction == nullptr || format.exponent > 5) return std::nullopt;
  const Role& role = *meanings_.step_of(*instruction).role;
  if (role.action != Action::exp || is_pow(role) || only_divides(result)) return std::nullopt;
  const llvm::StringRef name = role.math;
  const double halving = name.contains("sinh") || name.contains("cosh") ? 2 : 1;
  const double limit = std::log(halving * largest(format)) / growth_of(name);
  if (!Exponent(*this, *instruction->getFunction(), limit).is_unlimited(*instruction))
    return std::nullopt;
  return OutOfRange{Hazard::overflow, std::format("{}(x) does above x = {:.3g}", role.math, limit)};
}

}  // namespace ulpine::scan
