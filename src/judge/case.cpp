#include "judge/case.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

struct PrecisionName {
  Precision precision;
  std::string_view name;
  DType dtype;  // any name of it stands for this precision
};

constexpr std::array<PrecisionName, 4> kPrecisions = {
    {{Precision::declared, "declared", DType::f32},
     {Precision::tf32, "tf32", DType::undefined},
     {Precision::f16, "f16", DType::f16},
     {Precision::bf16, "bf16", DType::bf16}}};

}  // namespace

Sample sample_of(const Model& model, std::span<const Data> inputs, int64_t number) {
  Sample sample{.number = number};
  for (size_t i = 0; i < inputs.size(); ++i)
    sample.given.values[model.graph.inputs[i].name] = inputs[i];
  return sample;
}

Case with_only(const Case& test_case, const Sample& sample) {
  return {.subject = test_case.subject,
          .samples = {sample},
          .judging = test_case.judging,
          .lineage = test_case.lineage};
}

std::vector<Data> inputs_of(const Case& test_case, const Sample& sample) {
  return generate_inputs(test_case.subject->model(), sample.given, test_case.judging.seed,
                         sample.number);
}

std::string_view name_of(LookInside inside) {
  constexpr std::array kNames = {"auto", "always", "never"};
  return kNames.at(static_cast<size_t>(inside));
}

LookInside parse_look_inside(std::string_view name) {
  for (const LookInside inside : {LookInside::automatic, LookInside::always, LookInside::never}) {
    if (lowercase(name) == name_of(inside)) return inside;
  }
  refuse("\"{}\" is not auto, always or never", name);
}

std::string_view name_of(Precision precision) {
  return std::ranges::find(kPrecisions, precision, &PrecisionName::precision)->name;
}

Precision parse_precision(std::string_view name) {
  const std::string lower = lowercase(name);
  if (lower == "tensorfloat32") return Precision::tf32;
  for (const PrecisionName& known : kPrecisions) {
    if (lower == known.name || dtype_from_name(name) == known.dtype) return known.precision;
  }
  refuse("\"{}\" is not bf16, f16, tf32 or declared", name);
}

}  // namespace ulpine
