#include "backend/spec.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backend/installed.h"
#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

using enum BackendKind::Worker;

constexpr auto kBackends = std::to_array<BackendKind>({
    {"ort", "ONNX Runtime", native, ""},
    {"tvm", "Apache TVM (Relax)", python, ""},
    {"iree", "IREE", python, ""},
    {"openvino", "OpenVINO", python, ""},
    {"tract", "tract", python, ""},
    {"opencv", "OpenCV, its dnn module", python, ""},
    {"glow", "Glow, your own build: glow:exe=PATH", python, ""},
    {"xla", "XLA, through jax.jit", python, "jax"},
    {"torch", "PyTorch, eager", python, "torch"},
    {"inductor", "PyTorch, through torch.compile", python, "torch"},
    {"paddle", "PaddlePaddle", python, "paddle"},
    {"tensorflow", "TensorFlow", python, "tensorflow"},
    {"command", "any program: command:exe=PATH", command, ""},
});

constexpr BackendKind kByClass = {kClassBackend, kClassSummary, python, ""};

constexpr std::string_view kSyntax =
    "write NAME[:key=value,...], as in ort:opt=basic,disable=A+B; \\ escapes , and +";

bool is_escaped(char c) { return c == ',' || c == '+' || c == '\\'; }

// Reads up to the next unescaped comma, which it consumes.
std::vector<std::string> take_list(std::string_view& text) {
  std::vector<std::string> items(1);
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == ',') break;
    if (c == '+') {
      items.emplace_back();
    } else if (c == '\\' && !text.empty() && is_escaped(text.front())) {
      items.back() += text.front();
      text.remove_prefix(1);
    } else {
      items.back() += c;
    }
  }
  for (std::string& item : items) item = std::string(trim(item));
  return items;
}

}  // namespace

std::span<const BackendKind> all_backends() {
  static const std::vector<BackendKind> all = [] {
    std::vector<BackendKind> kinds(kBackends.begin(), kBackends.end());
    for (const std::string& name : plugin_names()) {
      if (name == kClassBackend || std::ranges::count(kinds, name, &BackendKind::name) > 0)
        continue;
      kinds.push_back({name, kClassSummary, python, ""});
    }
    return kinds;
  }();
  return all;
}

const BackendKind& backend_kind(std::string_view name) {
  // Only another name is worth starting Python for, to ask for its plugins.
  for (const BackendKind& kind : kBackends) {
    if (kind.name == name) return kind;
  }
  if (name == kClassBackend) return kByClass;
  std::vector<std::string> names;
  for (const BackendKind& kind : all_backends()) {
    if (kind.name == name) return kind;
    names.emplace_back(kind.name);
  }
  names.emplace_back(kClassBackend);
  // A product's name is nearer to what was meant than any spelling.
  std::string nearest = name == "onnxruntime" ? "ort"
                        : name == "jax"       ? "xla"
                                              : nearest_match(name, names);
  throw InputError(
      fmt::format("there is no backend \"{}\"", name),
      fmt::format("did you mean {}? The backends are {}", nearest, fmt::join(names, ", ")));
}

BackendSpec parse_spec(std::string_view text) {
  const auto malformed = [&](const std::string& cause) {
    return InputError(fmt::format("backend \"{}\": {}", text, cause), std::string(kSyntax));
  };
  const size_t colon = text.find(':');
  BackendSpec spec{.name = std::string(backend_kind(lowercase(trim(text.substr(0, colon)))).name)};
  std::string_view rest = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  while (!trim(rest).empty()) {
    const size_t end = rest.find_first_of("=,");
    const std::string key = lowercase(trim(rest.substr(0, end)));
    if (end == std::string_view::npos || rest[end] != '=' || key.empty()) {
      throw malformed(fmt::format("\"{}\" is not key=value", rest.substr(0, rest.find(','))));
    }
    rest.remove_prefix(end + 1);
    std::vector<std::string> values = take_list(rest);
    if (values.size() == 1 && values[0].empty()) {
      throw malformed(fmt::format("{} has an empty value", key));
    }
    if (!spec.options.emplace(key, std::move(values)).second) {
      throw malformed(fmt::format("{} is given twice", key));
    }
  }
  return spec;
}

std::string to_string(const BackendSpec& spec) {
  std::string text = spec.name;
  char before_key = ':';
  for (const auto& [key, values] : spec.options) {
    text += std::exchange(before_key, ',') + key;
    char before_value = '=';
    for (const std::string& value : values) {
      text += std::exchange(before_value, '+');
      for (const char c : value) {
        if (is_escaped(c)) text += '\\';
        text += c;
      }
    }
  }
  return text;
}

std::string option_text(const BackendSpec& spec, std::string_view key) {
  const auto found = spec.options.find(key);
  return found == spec.options.end() ? "" : fmt::format("{}", fmt::join(found->second, "+"));
}

}  // namespace ulpine
