#include "tools/bench/suite.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/url.h"
#include "judge/folders/find_models.h"
#include "tools/bench/fetch/fetch.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int kFormat = 1;
const Words kSharedKeys = {"backends", "verify_params", "random_inputs"};
const Words kSuiteKeys = {"format", "case"};
const Words kCaseKeys = {"name",   "model", "inputs",  "expected_outputs",
                         "shapes", "dims",  "function"};
const Words kLocationKeys = {"url", "path", "sha256"};

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Reader {
 public:
  Reader(fs::path file, VerifyFlagReader read_flags)
      : file_(std::move(file)), read_flags_(std::move(read_flags)) {}

  std::vector<BenchCase> read(BenchCase shared) const {
    const toml::table suite = parse();
    if (const toml::node* format = suite.get("format");
        format != nullptr && format->value_exact<int64_t>() != kFormat) {
      fail(format->source(),
           fmt::format("this ulpine reads only suites with format = {}", kFormat));
    }
    refuse_unknown_keys(suite, joined(kSuiteKeys, kSharedKeys));
    shared.base = file_.parent_path();
    read_shared_keys(suite, shared);
    std::vector<BenchCase> cases;
    for (const toml::node* node : items(suite, "case")) {
      if (!node->is_table()) fail(node->source(), "a case is a table", "begin it with [[case]]");
      BenchCase next = read_case(*node->as_table(), shared);
      if (std::ranges::count(cases, next.name, &BenchCase::name) > 0) {
        fail(node->source(), fmt::format("a second case is called \"{}\"", next.name),
             "give it a name of its own");
      }
      cases.push_back(std::move(next));
    }
    if (cases.empty()) {
      throw InputError(fmt::format("{} has no cases", file_.string()), "begin each with [[case]]");
    }
    return cases;
  }

 private:
  std::string place(const toml::source_region& where) const {
    return fmt::format("{}, line {}", file_.string(), where.begin.line);
  }

  [[noreturn]] void fail(const toml::source_region& where, std::string_view cause,
                         std::string hint = {}) const {
    throw InputError(fmt::format("{}: {}", place(where), cause), std::move(hint));
  }

  toml::table parse() const {
    const std::string text = read_text(file_);
    // toml++ bounds the nesting of values, but recurses once for each part of a dotted key.
    constexpr int kMostDots = 1000;
    toml::source_region line{{1, 1}};
    int dots = 0;
    for (const char letter : text) {
      if (letter == '\n') ++line.begin.line;
      if (letter == '\n') dots = 0;
      if (letter == '.' && ++dots > kMostDots) {
        fail(line, fmt::format("it has more than {} dots", kMostDots),
             "keep large tensors in .npy files");
      }
    }
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      fail(error.source(), error.description());
    }
  }

  void refuse_unknown_keys(const toml::table& table, const Words& known) const {
    for (const auto& [key, value] : table) {
      if (std::ranges::count(known, key.str()) > 0) continue;
      fail(key.source(), fmt::format("unknown key \"{}\"", key.str()),
           fmt::format("did you mean {}? The keys here are {}", nearest_match(key.str(), known),
                       fmt::join(known, ", ")));
    }
  }

  // A list may be written as its only item.
  static std::vector<const toml::node*> items(const toml::table& table, std::string_view key) {
    const toml::node* node = table.get(key);
    if (node == nullptr) return {};
    if (!node->is_array()) return {node};
    std::vector<const toml::node*> nodes;
    for (const toml::node& item : *node->as_array()) nodes.push_back(&item);
    return nodes;
  }

  std::string text(const toml::node& node, std::string_view key) const {
    std::string value(trim(node.value_exact<std::string>().value_or("")));
    if (value.empty()) fail(node.source(), fmt::format("{} takes text, in quotes", key));
    return value;
  }

  std::string location(const toml::node& node, std::string_view key) const {
    if (!node.is_table()) return text(node, key);
    const toml::table& table = *node.as_table();
    refuse_unknown_keys(table, kLocationKeys);
    if (table.contains("url") == table.contains("path")) {
      fail(node.source(), fmt::format("{} needs either a url or a path", key));
    }
    const char* where = table.contains("url") ? "url" : "path";
    std::string result = text(*table.get(where), where);
    if (const toml::node* digest = table.get("sha256")) {
      result += fmt::format("{}{}", kDigestMark, text(*digest, "sha256"));
    }
    return result;
  }

  Words locations(const toml::table& table, std::string_view key) const {
    Words values;
    for (const toml::node* node : items(table, key)) values.push_back(location(*node, key));
    return values;
  }

  // As --shape and --dim take them.
  Words assignments(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node == nullptr) return {};
    if (!node->is_table()) fail(node->source(), fmt::format("{} takes {{ NAME = ... }}", key));
    Words words;
    for (const auto& [name, value] : *node->as_table()) {
      const auto number = value.value_exact<int64_t>();
      words.push_back(
          fmt::format("{}={}", name.str(), number ? std::to_string(*number) : text(value, key)));
    }
    return words;
  }

  void read_shared_keys(const toml::table& table, BenchCase& into) const {
    if (table.contains("backends")) into.backends.clear();
    for (const toml::node* node : items(table, "backends")) {
      const std::string written = text(*node, "backends");
      BackendSpec spec = naming(place(node->source()), [&] { return parse_spec(written); });
      if (std::ranges::count(into.backends, spec) == 0) into.backends.push_back(std::move(spec));
    }
    Words flags;
    for (const toml::node* node : items(table, "verify_params")) {
      flags.push_back(text(*node, "verify_params"));
    }
    if (!flags.empty()) {
      naming(place(table.get("verify_params")->source()), [&] { read_flags_(flags, into.verify); });
    }
    if (const toml::node* node = table.get("random_inputs")) {
      if (!node->is_boolean()) fail(node->source(), "random_inputs takes true or false");
      into.random_inputs = node->as_boolean()->get();
    }
  }

  BenchCase read_case(const toml::table& table, BenchCase result) const {
    refuse_unknown_keys(table, joined(kCaseKeys, kSharedKeys));
    if (!table.contains("model")) fail(table.source(), "this case has no model");
    result.model = location(*table.get("model"), "model");
    result.name = table.contains("name") ? without_url_secrets(text(*table.get("name"), "name"))
                                         : default_case_name(result.model, result.base);
    result.inputs = {locations(table, "inputs"), assignments(table, "shapes"),
                     assignments(table, "dims")};
    result.expected = locations(table, "expected_outputs");
    if (const toml::node* node = table.get("function")) result.function = text(*node, "function");
    read_shared_keys(table, result);
    return result;
  }

  fs::path file_;
  VerifyFlagReader read_flags_;
};

}  // namespace

std::vector<BenchCase> read_suite(const fs::path& file, const BenchCase& defaults,
                                  const VerifyFlagReader& read_flags) {
  return Reader(file, read_flags).read(defaults);
}

std::string default_case_name(const std::string& model, const fs::path& base) {
  const std::string name = model_name(base / shown_location(model));
  return name.ends_with(".tar") ? fs::path(name).stem().string() : name;
}

}  // namespace ulpine
