#include "tools/generate/operators.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace generation {
namespace {

// Types that an operator gained after it was first defined.
struct Widening {
  std::string_view op;
  TypeSet types;
  int since;
};

constexpr Widening kWidenings[] = {
    {"Add", kBytes | kShorts, 14},
    {"Sub", kBytes | kShorts, 14},
    {"Mul", kBytes | kShorts, 14},
    {"Div", kBytes | kShorts, 14},
    {"Relu", kSigned, 14},
    {"CumSum", kF16, 14},
    {"QuantizeLinear", kF16, 19},
    {"IsInf", kF16, 20},
    {"ReduceMax", kBool, 20},
    {"ReduceMin", kBool, 20},
    {"DequantizeLinear", kShorts, 21},
};

}  // namespace

std::span<const Operator> all_operators() {
  static const std::vector<Operator> all = [] {
    std::vector<Operator> ops;
    for (const auto family :
         {control_operators(), elementwise_operators(), indexing_operators(), layer_operators(),
          movement_operators(), product_operators(), reduction_operators(), spatial_operators()}) {
      ops.insert(ops.end(), family.begin(), family.end());
    }
    std::ranges::sort(ops, {}, &Operator::name);
    return ops;
  }();
  return all;
}

const Operator* find_operator(std::string_view name) {
  const auto all = all_operators();
  const auto found = std::ranges::lower_bound(all, name, {}, &Operator::name);
  return found != all.end() && found->name == name ? &*found : nullptr;
}

Palette::Palette(const GenerateOptions& options) : options_(options) {
  for (const std::string& op : options.ops) {
    if (find_operator(op) != nullptr) continue;
    throw InputError(fmt::format("the generator has no operator \"{}\"", op),
                     fmt::format("did you mean {}?", nearest_match(op, generated_ops())));
  }
  for (const DType dtype : options.dtypes) dtypes_ |= only(dtype);
  if (options.dtypes.empty()) dtypes_ = types_at(kLastOpset);
  weighted_.reserve(4 * all_operators().size());
  for (const Operator& op : all_operators()) {
    if ((op.defined & dtypes_) == 0 || !allows(op.name)) continue;
    has_common_types_ |= (op.common & dtypes_) != 0;
    for (int i = 0; i < op.weight; ++i) weighted_.push_back(&op);
  }
}

double Palette::rare_share() const {
  if (!has_common_types_) return 1;
  return (dtypes_ & (kUsual | kBytes)) == 0 ? 0.5 : 0.01;
}

int64_t Palette::last_opset() const {
  if (options_.last_opset == 0) return kLastOpset;
  return std::clamp(options_.last_opset, kFirstOpset, kLastOpset);
}

bool Palette::allows(std::string_view op) const {
  return options_.ops.empty() || std::ranges::find(options_.ops, op) != options_.ops.end();
}

TypeSet subject_types(const Operator& op, int64_t opset, bool common_only) {
  if (opset < op.since) return 0;
  TypeSet types = (common_only ? op.common : op.defined) & types_at(opset);
  for (const Widening& widening : kWidenings) {
    if (opset < widening.since && widening.op == op.name) types &= ~widening.types;
  }
  return types;
}

void set_opset(Model& model, int64_t opset) {
  model.opsets[""] = opset;
  model.ir_version = opset >= 23 ? 11 : opset >= 21 ? 10 : opset >= 19 ? 9 : 8;
}

}  // namespace generation

std::span<const std::string> generated_ops() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const generation::Operator& op : generation::all_operators()) all.emplace_back(op.name);
    return all;
  }();
  return names;
}

}  // namespace ulpine
