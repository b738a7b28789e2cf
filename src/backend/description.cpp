#include "backend/description.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

const OptionInfo* find_option(const Description& description, std::string_view key) {
  const auto found = std::ranges::find(description.options, key, &OptionInfo::key);
  return found == description.options.end() ? nullptr : &*found;
}

std::string suggest(std::string_view word, const std::vector<std::string>& known,
                    std::string_view backend) {
  constexpr size_t kMostListed = 10;
  const std::string all = known.size() <= kMostListed
                              ? fmt::format("Choose from {}", fmt::join(known, ", "))
                              : fmt::format("`ulpine backends {}` lists them all", backend);
  return fmt::format("did you mean {}? {}", nearest_match(word, known), all);
}

void validate_values(const BackendSpec& spec, const OptionInfo& option,
                     const std::vector<std::string>& values) {
  if (option.choices.empty()) return;
  if (!option.list && values.size() > 1) {
    refuse("backend \"{}\": {} takes one value", to_string(spec), option.key);
  }
  for (const std::string& value : values) {
    if (std::ranges::count(option.choices, value) > 0) continue;
    if (option.key == "provider") {
      throw InputError(fmt::format("backend \"{}\": this ONNX Runtime has no provider \"{}\"",
                                   to_string(spec), value),
                       fmt::format("it has {}; python=PATH takes another environment's build",
                                   fmt::join(option.choices, ", ")));
    }
    throw InputError(fmt::format("backend \"{}\": unknown {} \"{}\"", to_string(spec),
                                 option.passes ? "pass" : option.key, value),
                     suggest(value, option.choices, spec.name));
  }
}

}  // namespace

bool Description::can(std::string_view capability) const {
  return std::ranges::count(capabilities, capability) > 0;
}

void validate(const BackendSpec& spec, const Description& description) {
  for (const auto& [key, values] : spec.options) {
    if (const OptionInfo* option = find_option(description, key)) {
      validate_values(spec, *option, values);
      continue;
    }
    std::vector<std::string> keys;
    keys.reserve(description.options.size());
    for (const OptionInfo& option : description.options) keys.push_back(option.key);
    throw InputError(fmt::format("backend \"{}\": unknown key \"{}\"", to_string(spec), key),
                     suggest(key, keys, spec.name));
  }
}

BackendSpec unoptimised(BackendSpec spec, const Description& description) {
  for (const auto& [key, values] : description.unoptimised) {
    const OptionInfo* option = find_option(description, key);
    const bool already = !spec.options.contains(key) && option != nullptr &&
                         values == std::vector{option->default_value};
    if (values.empty()) {
      spec.options.erase(key);
    } else if (!already) {
      spec.options[key] = values;
    }
  }
  return spec;
}

void keep_common(Reads& common, const Reads& other) {
  if (other.opset > 0 && (common.opset == 0 || other.opset < common.opset))
    common.opset = other.opset;
  for (const auto list : {&Reads::operators, &Reads::dtypes}) {
    if ((other.*list).empty()) continue;
    if ((common.*list).empty()) common.*list = other.*list;
    std::erase_if(common.*list, [&](const std::string& name) {
      return std::ranges::count(other.*list, name) == 0;
    });
  }
}

}  // namespace ulpine
