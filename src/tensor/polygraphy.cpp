#include <fmt/ranges.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "tensor/bundle.h"

namespace ulpine {
namespace {

using Json = nlohmann::json;

constexpr int kDeepestJson = 16;

std::string from_base64(std::string_view text) {
  static constexpr auto kValues = [] {
    constexpr std::string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<int, 256> values{};
    values.fill(-1);
    for (int i = 0; i < 64; ++i) values[static_cast<uint8_t>(kDigits[i])] = i;
    return values;
  }();
  std::string bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const int value = kValues[static_cast<uint8_t>(digit)];
    if (value < 0) refuse("an array is not in base64");
    pending = pending << 6 | value;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

Bundle read_arrays(const Json& by_name) {
  Bundle arrays;
  for (const auto& [name, entry] : by_name.get_ref<const Json::object_t&>()) {
    // Outputs are wrapped once more than inputs.
    const Json& array = entry.contains("values") ? entry["values"] : entry;
    if (array.contains("tensor")) {
      refuse("\"{}\" is a pickled PyTorch tensor, which is never loaded", name);
    }
    arrays.push_back({name, from_base64(array.at("array").get_ref<const std::string&>())});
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
