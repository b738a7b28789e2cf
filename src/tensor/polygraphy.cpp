#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "tensor/bundle.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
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
    arrays.push_back(npy_array(name, std::move(bytes)));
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
  require_json_depth(text, kDeepestJson);
  const Json document = Json::parse(text);
  std::vector<Bundle> bundles;
  if (document.is_array()) {
    for (const Json& feed : document) bundles.push_back(read_arrays(feed));
  } else if (!document.contains("lst") || !document["lst"].is_array()) {
    bundles.push_back(read_arrays(document));
  } else {
    for (const Json& result : iterations_of(document.at("lst"), runner)) {
      bundles.push_back(read_arrays(result.at("outputs")));
    }
  }
  if (bundles.empty() || document.empty()) refuse("it holds no iterations");
  return bundles;
}

std::vector<Bundle> read_file(const fs::path& path, std::string_view runner) {
  const std::string text = read_text(path);
  return naming(path.string(), [&] {
    try {
      return parse(text, runner);
    } catch (const Json::parse_error& error) {
      refuse("it is not JSON, or it is cut short (at byte {})", error.byte);
    } catch (const Json::exception&) {
      throw InputError("it is not a file of Polygraphy's --save-inputs or --save-outputs",
                       "give plain numbers as a literal, such as \"2xf32=1 2\", or as a .npy file");
    }
  });
}

}  // namespace

std::vector<Bundle> read_polygraphy(const fs::path& path, std::string_view runner) {
  std::error_code unreadable;
  if (!fs::is_directory(path, unreadable)) return read_file(path, runner);
  std::set<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path, unreadable)) {
    if (extension_of(file) == ".json" && !file.filename().string().starts_with('.'))
      files.insert(file);
  }
  if (files.empty()) {
    throw InputError(
        fmt::format("{} is a folder, and holds no .json files of Polygraphy", path.string()),
        "name each file in it, or put them beside the model as input_N.npy");
  }
  std::vector<Bundle> bundles;
  for (const fs::path& file : files)
    std::ranges::move(read_file(file, runner), std::back_inserter(bundles));
  return bundles;
}

}  // namespace ulpine
