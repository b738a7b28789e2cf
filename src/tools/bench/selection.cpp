#include "tools/bench/selection.h"

#include <regex>

#include "base/error.h"

namespace ulpine {

Filter regex_filter(const std::string& pattern) {
  try {
    return [expression = std::regex(pattern)](const std::string& text) {
      return std::regex_search(text, expression, std::regex_constants::match_continuous);
    };
  } catch (const std::regex_error& error) {
    refuse("\"{}\" is not a regular expression: {}", pattern, error.what());
  }
}

std::vector<BenchCase> select_benchmarks(std::vector<BenchCase> cases, const Selection& selection) {
  const auto passes = [](const Filter& filter, const std::string& text) {
    return !filter || filter(text);
  };
  std::vector<BenchCase> chosen;
  size_t passed = 0;
  for (BenchCase& candidate : cases) {
    std::erase_if(candidate.backends, [&](const BackendSpec& spec) {
      const std::string mode =
          spec.options.empty() ? "" : to_string(spec).substr(spec.name.size() + 1);
      return !passes(selection.driver, spec.name) || !passes(selection.mode, mode);
    });
    if (candidate.backends.empty() || !passes(selection.model, candidate.name)) continue;
    if (passed++ % selection.shard_count == selection.shard_index) {
      chosen.push_back(std::move(candidate));
    }
  }
  if (passed == 0) {
    throw InputError("the filters leave no benchmark",
                     "each must match at the start of a name; begin it with .* to match anywhere");
  }
  return chosen;
}

}  // namespace ulpine
