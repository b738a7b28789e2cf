#include "tools/bench/verify_params.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

using Text = std::string_view;

double parse_number(Text text, Text allowed_suffix) {
  text = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const Text suffix(rest, text.end());
  if (error != std::errc() || !std::isfinite(number) || number < 0 ||
      (!suffix.empty() && suffix != allowed_suffix)) {
    refuse("\"{}\" is not a finite number, 0 or more", text);
  }
  return number;
}

// IREE's own suites write "0.02f".
template <double VerifyParams::* field>
void set_threshold(VerifyParams& params, Text text) {
  params.*field = parse_number(text, "f");
  params.thresholds_given = true;
}

void set_undecided(VerifyParams& params, Text text) {
  params.judging.max_undecided = parse_number(text, "%") / (text.ends_with('%') ? 100 : 1);
  if (params.judging.max_undecided > 1) refuse("\"{}\" is more than 100%", text);
}

constexpr auto kFlags = std::to_array<VerifyFlag>({
    {"--expected-f16-threshold", "A",
     "A float16 output passes if |got - expected| <= A + R |expected|. Default: 1e-3",
     set_threshold<&VerifyParams::f16_threshold>},
    {"--expected-bf16-threshold", "A", "The same for bfloat16. Default: 1e-2",
     set_threshold<&VerifyParams::bf16_threshold>},
    {"--expected-f32-threshold", "A", "The same for float32. Default: 1e-4",
     set_threshold<&VerifyParams::f32_threshold>},
    {"--expected-f64-threshold", "A", "The same for float64. Default: 1e-4",
     set_threshold<&VerifyParams::f64_threshold>},
    {"--expected-rtol", "R", "For all four types. Default: 1e-5",
     set_threshold<&VerifyParams::rtol>},
    {"--precision", "bf16|f16|tf32", "Without stored outputs: as for check",
     [](VerifyParams& params, Text text) {
       params.judging.leeway.precision = parse_precision(text);
     }},
    {"--narrow-accumulators", "", "Without stored outputs: as for check",
     [](VerifyParams& params, Text) { params.judging.leeway.narrow_accumulators = true; }},
    {"--max-undecided", "SHARE", "Without stored outputs: as for check", set_undecided},
});

const VerifyFlag& flag_named(const std::string& written) {
  std::string name = written;
  std::ranges::replace(name, '_', '-');
  std::vector<std::string> names;
  for (const VerifyFlag& flag : kFlags) {
    if (flag.name == name) return flag;
    names.emplace_back(flag.name);
  }
  throw InputError(fmt::format("unknown flag \"{}\"", written),
                   fmt::format("did you mean {}?", nearest_match(name, names)));
}

}  // namespace

std::span<const VerifyFlag> verify_flags() { return kFlags; }

void apply_verify_flags(std::span<const std::string> words, VerifyParams& params) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word(trim(words[i]));
    const size_t equals = word.find_first_of("= ");
    const std::string name = word.substr(0, equals);
    const VerifyFlag& flag = flag_named(name);
    std::string value;
    if (equals != std::string::npos) {
      if (flag.value.empty()) refuse("{} takes no value", name);
      value = word.substr(equals + 1);
    } else if (!flag.value.empty()) {
      if (++i == words.size()) refuse("{} needs a value", name);
      value = words[i];
    }
    naming(name, [&] { flag.set(params, value); });
  }
}

std::string describe(const VerifyParams& params) {
  const Judging& judging = params.judging;
  return fmt::format("{} {} {} {} {} {} {} {} {}", params.f16_threshold, params.bf16_threshold,
                     params.f32_threshold, params.f64_threshold, params.rtol,
                     name_of(judging.leeway.precision), judging.leeway.narrow_accumulators,
                     judging.max_undecided, judging.seed);
}

}  // namespace ulpine
