#include "passes/ranges.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>

#include <cmath>
#include <format>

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
  int degree = 0;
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

std::optional<OutOfRange> Ranges::of_power(const Value& value, const Format& format) {
  const auto* instruction = dyn_cast<Instruction>(&value);
  if (instruction == nullptr || format.exponent > 5) return std::nullopt;
  const Role& role = *meanings_.step_of(*instruction).role;
  const auto* call = dyn_cast<llvm::CallBase>(instruction);
  const bool is_fused =
      role.action == Action::add && !role.sums && call != nullptr && call->arg_size() == 3;
  Product product;
  if ((role.action != Action::multiply && !is_fused) || !add_factors(*instruction, product) ||
      product.degree < 2) {
    return std::nullopt;
  }
  const double limit = std::pow(largest(format) / product.scale, 1.0 / product.degree);
  if (!(limit < kOrdinarySize)) return std::nullopt;
  return OutOfRange{Hazard::overflow,
                    std::format("x^{} does above x = {:.3g}", product.degree, limit)};
}

}  // namespace ulpine::scan
