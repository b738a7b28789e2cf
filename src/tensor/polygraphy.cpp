#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "tensor/bundle.h"

namespace ulpine {
namespace {

using Json = nlohmann::json;

constexpr int kDeepestJson = 16;

Bundle read_arrays(const Json& by_name) {
  Bundle arrays;
  for (const auto& [name, entry] : by_name.get_ref<const Json::object_t&>()) {
    // Outputs are wrapped once more than inputs.
    const Json& array = entry.contains("values") ? entry["values"] : entry;
    if (array.contains("tensor")) {
      refuse("\"{}\" is a pickled PyTorch tensor, which is never loaded", name);
    }
    std::string bytes;
    if (!absl::Base64Unescape(array.at("array").get_ref<const std::string&>(), &bytes)) {
      refuse("an array is not in base64");
    }
    arrays.push_back({name, std::move(bytes)});
  }
  return arrays;
}

const Json& iterations_of(const Json& runners, std::string_view wanted) {
  std::vector<std::string> names;
  std::vector<const Json*> matches;
  for (const Json& runner : runners) {
    names.push_back(runner.at(0).get<std::string>());
    if (names.back().starts_with(wanted)) matches.push_back(&runner.at(1));
  }
  if (matches.size() == 1) return *matches.front();
  throw InputError(fmt::format("it holds the outputs of: {}", fmt::join(names, ", ")),
                   "choose one by the start of its name, as in --got trt=FILE");
}

std::vector<Bundle> parse(const std::string& text, std::string_view runner) {
  const Json document = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestJson) refuse("it is nested more than {} deep", kDeepestJson);
    return true;
  });
  std::vector<Bundle> bundles;
  if (document.is_array()) {
    for (const Json& feed : document) bundles.push_back(read_arrays(feed));
  } else {
    for (const Json& result : iterations_of(document.at("lst"), runner)) {
      bundles.push_back(read_arrays(result.at("outputs")));
    }
  }
  if (bundles.empty()) refuse("it holds no iterations");
  return bundles;
}

}  // namespace

std::vector<Bundle> read_polygraphy(const std::filesystem::path& path, std::string_view runner) {
  const std::string text = read_text(path);
  return naming(path.string(), [&] {
    try {
      return parse(text, runner);
    } catch (const Json::parse_error& error) {
      refuse("it is not JSON, or it is cut short (at byte {})", error.byte);
    } catch (const Json::exception&) {
      refuse("it is not a file of Polygraphy's --save-inputs or --save-outputs");
    }
  });
}

}  // namespace ulpine
