#include "tools/campaign/making/configuration.h"
#include "backend/stored_spec.h"

#include <algorithm>
#include <array>

namespace ulpine {
namespace {

using Texts = std::vector<std::string>;

constexpr std::array<std::string_view, 4> kVariedKeys = {"opt", "mode", "shapes", "onednn"};
constexpr std::array<std::string_view, 2> kInexactPasses = {"FastMathTransform",
                                                            "ToMixedPrecision"};
constexpr int kLongestWalk = 10;
constexpr double kQuickShare = 0.9;

// Keys that take any text, with the values that every machine can run.
Texts open_choices(std::string_view key) {
  if (key == "cpu") return {"x86-64", "host"};
  if (key == "threads") return {"2", "3"};
  return {};
}

const std::string& pick(const Texts& choices, Random& random) {
  return choices[random.between(0, std::ssize(choices) - 1)];
}

bool is_low_level(const std::string& pass) { return pass.find('.') != std::string::npos; }

bool needs(const OptionInfo& option, const std::string& pass, const std::string& other) {
  const auto found = option.prerequisites.find(pass);
  return found != option.prerequisites.end() && std::ranges::count(found->second, other) > 0;
}

// A pass never follows itself, or one that needs it to have run already.
Texts walk(const OptionInfo& option, Random& random) {
  Texts passes;
  for (int64_t steps = random.between(1, kLongestWalk); steps > 0; --steps) {
    const std::string& next = pick(option.choices, random);
    const bool forbidden =
        std::ranges::count(kInexactPasses, next) > 0 ||
        (!passes.empty() && passes.back() == next) ||
        (is_low_level(next) && std::ranges::count(passes, next) > 0) ||
        std::ranges::any_of(passes, [&](const auto& pass) { return needs(option, pass, next); });
    if (!forbidden) passes.push_back(next);
  }
  std::ranges::stable_partition(passes, std::not_fn(is_low_level));
  return passes;
}

Texts few_of(const OptionInfo& option, Random& random) {
  Texts passes;
  for (int64_t count = random.between(1, 3); count > 0; --count) {
    const std::string& pass = pick(option.choices, random);
    if (std::ranges::count(passes, pass) == 0) passes.push_back(pass);
  }
  return passes;
}

}  // namespace

// The defaults are what most users run, unless they optimise nothing.
BackendSpec vary_configuration(BackendSpec spec, const Description& description, Random& random) {
  const bool plain = !description.unoptimised.empty() && unoptimised(spec, description) == spec;
  for (const OptionInfo& option : description.options) {
    const bool listed = option.passes || std::ranges::count(kVariedKeys, option.key) > 0;
    const Texts choices = listed ? option.choices : open_choices(option.key);
    if (choices.empty() || spec.options.contains(option.key)) continue;
    const bool often = plain && option.key != "disable" && option.key != "threads";
    if (random.uniform() >= (often ? 0.7 : 0.1)) continue;
    Texts values = {pick(choices, random)};
    if (option.passes)
      values = option.key == "passes" ? walk(option, random) : few_of(option, random);
    if (!values.empty() && values != Texts{option.default_value}) spec.options[option.key] = values;
  }
  return spec;
}

BackendSpec mostly_quick(BackendSpec spec, const Description& description, Random& random) {
  if (std::ranges::count(description.options, kCodegenKey, &OptionInfo::key) > 0 &&
      random.uniform() < kQuickShare) {
    spec.options.try_emplace(kCodegenKey, Texts{"quick"});
  }
  return spec;
}

BackendSpec with_passes_of(const BackendSpec& base, BackendSpec varied,
                           const Description& description) {
  for (const OptionInfo& option : description.options) {
    // A switch that is turned on is allowed in any company.
    const bool ordered_or_needed = option.passes && option.key != "enable";
    if (ordered_or_needed && !base.options.contains(option.key)) varied.options.erase(option.key);
  }
  return varied;
}

BackendSpec configured_like(const BackendSpec& like, BackendSpec baseline, WorkerPool& pool) {
  if (like.name != baseline.name) return baseline;
  for (const OptionInfo& option : pool.describe(baseline).options) {
    const auto given = like.options.find(option.key);
    if (given == like.options.end() || is_location(option.key)) continue;
    std::vector<std::string> values = given->second;
    std::erase_if(values, [&](const std::string& value) {
      return !option.choices.empty() && std::ranges::count(option.choices, value) == 0;
    });
    if (!values.empty()) baseline.options.try_emplace(option.key, std::move(values));
  }
  return baseline;
}

}  // namespace ulpine
