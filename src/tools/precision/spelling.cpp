#include "tools/precision/spelling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/schemas/definitions.h"
#include "frontends/onnx/schemas/own_operators.h"

namespace ulpine::precision {
namespace {

struct Alias {
  std::string_view names;
  std::string_view op;
  std::string_view attributes;
};

constexpr auto kAliases = std::to_array<Alias>({
    {"absolute fabs", "Abs"},
    {"negative", "Neg"},
    {"subtract", "Sub"},
    {"multiply", "Mul"},
    {"addv2", "Add"},
    {"divide truediv truedivide realdiv", "Div"},
    {"floordivide floordivision", "FloorDiv"},
    {"fmod truncatemod", "Mod"},
    {"power", "Pow"},
    {"maximum", "Max"},
    {"minimum", "Min"},
    {"rint", "Round"},
    {"arcsin", "Asin"},
    {"arccos", "Acos"},
    {"arctan", "Atan"},
    {"arcsinh", "Asinh"},
    {"arccosh", "Acosh"},
    {"arctanh", "Atanh"},
    {"clamp clipbyvalue", "Clip"},
    {"relu6", "Clip", "min=0 max=6"},
    {"hardtanh", "Clip", "min=-1 max=1"},
    {"hardshrink", "Shrink"},
    {"silu", "Swish"},
    {"expit logistic", "Sigmoid"},
    {"gelutanh gelunew", "Gelu", "approximate=tanh"},
    {"cumulativelogsumexp cumlogsumexp", "LogCumSumExp"},
    {"logsumexp", "ReduceLogSumExp"},
    {"prod", "ReduceProd"},
    {"amax", "ReduceMax"},
    {"amin", "ReduceMin"},
    {"norm vectornorm", "ReduceL2"},
    {"mm bmm dot batchmatmul", "MatMul"},
    {"addmm dense", "Gemm"},
    {"linear", "Gemm", "transB=1"},
    {"convolution", "Conv"},
    {"depthwiseconv", "Conv", "group=4"},
    {"deconv transposedconv conv2dtranspose", "ConvTranspose"},
    {"maxpooling", "MaxPool"},
    {"avgpool avgpooling averagepooling", "AveragePool"},
    {"sdpa scaleddotproductattention dotproductattention", "Attention"},
    {"batchnorm fusedbatchnorm bn", "BatchNormalization"},
    {"layernorm", "LayerNormalization"},
    {"rmsnorm", "RMSNormalization"},
    {"groupnorm", "GroupNormalization"},
    {"instancenorm", "InstanceNormalization"},
    {"localresponsenorm localresponsenormalization", "LRN"},
});

// Each is a name of the frameworks, and the names of ONNX that it may stand for.
constexpr auto kAttributeAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"negativeslope slope", "alpha"},
    {"scale", "gamma"},
    {"dim dims axis axes", "axis axes"},
    {"causal", "is_causal"},
    {"keepdim", "keepdims"},
    {"eps", "epsilon"},
    {"kernelsize ksize kernel poolsize", "kernel_shape"},
    {"stride", "strides"},
    {"padding pad", "pads"},
    {"dilation dilationrate", "dilations"},
    {"groups", "group num_groups"},
    {"minval clipvaluemin", "min"},
    {"maxval clipvaluemax", "max"},
});

bool lists(std::string_view words, std::string_view word) {
  return std::ranges::count(split_list(words, " "), word) != 0;
}

std::string plain(std::string_view text) {
  std::string letters = lowercase(text);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return letters;
}

const std::vector<std::string>& all_operators() {
  static const std::vector<std::string> all = [] {
    std::vector<std::string> names = onnx_operators();
    for (const OpFacts& row : operator_rows(kOwnDomain)) {
      if (row.name != "Gradient") names.emplace_back(row.name);
    }
    return names;
  }();
  return all;
}

std::optional<Spelling> look_up(const std::string& name) {
  Spelling spelling;
  const auto* alias = std::ranges::find_if(kAliases, [&](auto& a) { return lists(a.names, name); });
  if (alias != kAliases.end()) {
    spelling = {.op = std::string(alias->op), .attributes = split_list(alias->attributes, " ")};
  } else if (const auto op = std::ranges::find(all_operators(), name, plain);
             op != all_operators().end()) {
    spelling.op = *op;
  } else {
    return std::nullopt;
  }
  if (spelling.op != "Celu" && is_own_operator(spelling.op)) spelling.domain = kOwnDomain;
  return spelling;
}

int64_t whole(double number) {
  if (number != std::trunc(number) || std::abs(number) > 0x1p53)
    refuse("{} is not a whole number", number);
  return static_cast<int64_t>(number);
}

}  // namespace

std::optional<Spelling> read_operator(std::string_view text, bool has_axis) {
  std::vector<std::string> path = split_list(plain(trim(text)), ".:");
  if (path.size() > 1 && path.back() == "default") path.pop_back();
  if (path.empty()) return std::nullopt;
  std::string name = path.back();
  // In ONNX these work element by element, and in the frameworks they reduce.
  if (lists("sum mean max min", name) && (has_axis || (path.size() > 1 && path[0] != "onnx"))) {
    name.insert(0, "reduce");
  }
  if (auto spelling = look_up(name)) return spelling;
  for (const std::string_view suffix : {"backward", "gradient", "grad", "1d", "2d", "3d"}) {
    if (!name.ends_with(suffix)) continue;
    auto spelling = read_operator(name.substr(0, name.size() - suffix.size()), has_axis);
    if (spelling && suffix.size() == 2) spelling->spatial_axes = suffix[0] - '0';
    if (spelling && suffix.size() > 2) spelling->backward = true;
    return spelling;
  }
  return std::nullopt;
}

void refuse_operator(std::string_view text) {
  std::vector<std::string> known = all_operators();
  for (const Alias& alias : kAliases)
    std::ranges::move(split_list(alias.names, " "), std::back_inserter(known));
  throw InputError(fmt::format("unknown operator \"{}\", and there is no model of that name", text),
                   fmt::format("did you mean {}?",
                               nearest_match(plain(text.substr(text.rfind('.') + 1)), known)));
}

std::string read_attribute_name(std::string_view text, std::span<const std::string> names) {
  const std::string wanted = plain(text);
  if (const auto same = std::ranges::find(names, wanted, plain); same != names.end()) return *same;
  for (const auto& [aliases, meanings] : kAttributeAliases) {
    for (const std::string& name : names) {
      if (lists(aliases, wanted) && lists(meanings, name)) return name;
    }
  }
  return {};
}

std::vector<double> read_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (std::string word : split_list(lowercase(text), "[](),x ")) {
    if (word == "true" || word == "false") word = word == "true" ? "1" : "0";
    const auto number = to_number<double>(word.substr(word.starts_with('+') ? 1 : 0));
    if (!number || std::isnan(*number)) refuse("\"{}\" is not a number", text);
    numbers.push_back(*number);
  }
  return numbers;
}

Attribute read_attribute(std::string_view text, const Attribute& like) {
  if (std::holds_alternative<std::string>(like)) return std::string(trim(text));
  const std::vector<double> numbers = read_numbers(text);
  if (std::holds_alternative<std::vector<float>>(like)) {
    return std::vector<float>(numbers.begin(), numbers.end());
  }
  if (std::holds_alternative<std::vector<int64_t>>(like)) {
    std::vector<int64_t> list(numbers.size());
    std::ranges::transform(numbers, list.begin(), whole);
    return list;
  }
  if (numbers.size() != 1) refuse("\"{}\" is not one number", text);
  if (std::holds_alternative<float>(like)) return static_cast<float>(numbers[0]);
  return whole(numbers[0]);
}

}  // namespace ulpine::precision
