#include "backend/stored_spec.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "backend/installed.h"
#include "base/error.h"
#include "base/home.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<std::string>;

// Any other key needs trust, so a worker's new key is safe until it is listed here.
// These are checked against fixed choices, or are a number, in every backend.
constexpr auto kHarmlessEverywhere =
    std::to_array<std::string_view>({"disable", "poison", "threads"});
// These choose among what a built-in backend has. A user's class may mean anything by them.
constexpr auto kHarmlessBuiltIn = std::to_array<std::string_view>(
    {"chip", "cpu", "device", "dynamic", "dynamic_quantization", "enable", "fast_math", "function",
     "mode", "onednn", "opt", "passes", "precision", "provider", "shapes", "target", "tf32",
     "upgrade"});

// Such as x86-64, cuda:1 or cuda://1: no path, flag or query that a compiler might act on.
bool is_mere_name(std::string text) {
  if (const size_t scheme = text.find("://"); scheme != std::string::npos) text.erase(scheme, 3);
  return std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-.:").find(letter) != std::string::npos;
  });
}

bool is_harmless(const std::string& backend, const std::string& key, const Values& values) {
  if (std::ranges::count(kHarmlessEverywhere, key) > 0) return true;
  return std::ranges::count(kHarmlessBuiltIn, key) > 0 && !is_users_class(backend) &&
         std::ranges::all_of(values, is_mere_name);
}

// Without "." and doubled slashes. ".." stays, as it may follow a link.
std::string tidy(const fs::path& path) {
  fs::path result;
  for (const fs::path& part : path) {
    if (part != ".") result /= part;
  }
  return result;
}

}  // namespace

BackendSpec spec_to_store(BackendSpec spec) {
  // A path may have a "+" in it.
  for (const char* key : {"custom_ops", "exe", "lib", "python"}) {
    const std::string path = with_home(option_text(spec, key));
    if (path.find('/') != std::string::npos) spec.options[key] = {tidy(fs::absolute(path))};
  }
  if (spec.name == kClassBackend && spec.options.contains("class")) {
    spec.options["class"] = {tidy(class_target(spec))};
  }
  for (auto& [key, values] : spec.options) {
    for (std::string& value : values) value = without_home(value);
  }
  return spec;
}

BackendSpec parse_stored_spec(std::string_view text) {
  BackendSpec spec = parse_spec(text);
  for (auto& [key, values] : spec.options) {
    for (std::string& value : values) value = with_home(value);
  }
  return spec;
}

bool needs_trust(const BackendSpec& spec) {
  return std::ranges::any_of(spec.options, [&](const auto& option) {
    return !is_harmless(spec.name, option.first, option.second);
  });
}

void Trust::require(const BackendSpec& stored) const {
  if (all || !needs_trust(stored)) return;
  const auto vouches = [wanted = spec_to_store(stored)](const BackendSpec& spec) {
    if (spec.name != wanted.name) return false;
    BackendSpec rest = wanted;
    for (const auto& [key, values] : spec_to_store(spec).options) {
      if (rest.options.contains(key) && rest.options.at(key) == values) rest.options.erase(key);
    }
    return !needs_trust(rest);
  };
  if (std::ranges::any_of(given, vouches)) return;
  throw InputError(
      fmt::format("the stored backend \"{}\" can run any code, so it was not started",
                  to_string(stored)),
      "if you trust what it names, add --trust, or give the same spec on the command line");
}

}  // namespace ulpine
