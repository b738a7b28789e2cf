#include "cli/common_options.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "artifacts/folders/report_files.h"
#include "backend/stored_spec.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/values.h"

namespace ulpine {
namespace {

constexpr uint64_t kMostSamples = 100'000;
constexpr uint64_t kMostJobs = 1024;
constexpr double kLongestTimeout = 1e6;

namespace fs = std::filesystem;
using Text = const std::string&;

BackendSpec parse_compiler_name(std::string_view text) {
  const std::string name = lowercase(text);
  return parse_spec(name == "onnx" || name == "onnxruntime" ? "ort"
                    : name == "tf"                          ? "tensorflow"
                                                            : name);
}

}  // namespace

std::vector<Option> worth_repeating(std::vector<Option> options,
                                    std::vector<std::string>& repeated) {
  for (Option& option : options) {
    if (!option.names.starts_with("--")) continue;
    option.take = [&repeated, original = option](Text text) {
      original.take(text);
      repeated.push_back(original.names);
      if (!original.value.empty()) repeated.push_back(text);
    };
  }
  return options;
}

std::vector<Option> with_aliases(std::vector<Option> options, const char* seed_option) {
  for (const auto& [alias, name] : {std::pair{"--seed-model-path", seed_option},
                                    {"--input-data-path", "--input"},
                                    {"--seed-number", "--seed"},
                                    {"--mutation-method", "--method"},
                                    {"--mutation-times", "--count"}}) {
    Option option = *std::ranges::find(options, name, &Option::names);
    option.names = alias;
    option.help = fmt::format("The same as {}", name);
    options.push_back(std::move(option));
  }
  return options;
}

Verb with_compiler_aliases(Verb verb, ModelRequest& flags) {
  const auto path = std::make_shared<std::optional<std::string>>();
  verb.options.push_back({"--compiler-name", "NAME", "As -b; also onnx and tf",
                          [&](Text text) { flags.backends.push_back(parse_compiler_name(text)); }});
  verb.options.push_back({"--compiler-path", "PATH", "As python= in the spec; for glow, as exe=",
                          [path](Text text) { *path = text; }});
  verb.run = [&flags, path, usual = verb.run] {
    if (!*path) return usual();
    if (flags.backends.empty()) flags.backends = {parse_spec(kDefaultBackend)};
    for (BackendSpec& backend : flags.backends) {
      const bool is_program = backend.name == "glow" || backend.name == "command";
      backend.options[is_program ? "exe" : "python"] = {**path};
    }
    return usual();
  };
  return verb;
}

Option json_option(bool& json) {
  return switch_option("--json", "Print one JSON document instead of text", json);
}

Option html_option(fs::path& file) {
  return {"--html", "FILE", "Also write the result as a page that works offline",
          [&file](const std::string& text) { require_page_place(file = text); }};
}

Option trust_option(bool& trust) {
  return switch_option("--trust", "Let a saved case or a campaign run the programs that it names",
                       trust);
}

Option backend_option(std::vector<BackendSpec>& backends, std::string help) {
  const auto add = [&backends](Text text) {
    BackendSpec spec = parse_spec(text);
    if (std::ranges::find(backends, spec) == backends.end()) backends.push_back(std::move(spec));
  };
  return {"-b,--backend", "SPEC", std::move(help), add, true};
}

std::vector<Option> model_options(ModelRequest& flags, std::string_view default_backend) {
  Option models = list_option("MODEL", "MODEL",
                              "A .onnx or .onnxtxt file, a model folder, a folder of those, or a "
                              "program (.py, .pt2, .mlir, Paddle's .json, or a sample of GraphNet)",
                              flags.models);
  models.required = true;
  return {
      models,
      backend_option(flags.backends,
                     fmt::format("NAME[:key=value,...]; repeatable. Default: {}", default_backend)),
      list_option("--input", "[NAME=]VALUE",
                  "A .npy, .npz, .safetensors, .pb or Polygraphy file, or a literal such as "
                  "2x2xf32=0. Inputs "
                  "that are not given are generated",
                  flags.inputs.values),
      list_option("--shape", "NAME=1x3x224x224", "The shape of an input to generate",
                  flags.inputs.shapes),
      list_option("--dim", "NAME=SIZE", "The size of a named dimension", flags.inputs.dims),
      {"--samples", "N", "Generate N sets of inputs, of varied scale",
       [&](Text text) { flags.samples = parse_whole_number(text, 1, kMostSamples); }},
      {"--seed", "N", "Decides all that is random. Default: 0",
       [&](Text text) {
         flags.seed = parse_whole_number(text, 0, std::numeric_limits<uint64_t>::max());
       }},
      trust_option(flags.trust)};
}

std::vector<Option> limit_options(Limits& limits) {
  return {{"-j,--jobs", "N", "Cores to use in all, backends included. Default: all",
           [&](Text text) { limits.jobs = parse_whole_number(text, 1, kMostJobs); }},
          {"--timeout", "SECONDS",
           fmt::format(
               "For each call of a backend and, if given, each pass of the reference. Default: {}",
               limits.timeout_seconds),
           [&](Text text) {
             limits.timeout_seconds = std::min(parse_amount(text), kLongestTimeout);
             if (limits.timeout_seconds == 0) refuse("it must be more than 0");
             limits.is_timeout_chosen = true;
           }},
          {"--max-memory", "SIZE",
           "For ulpine's tensors, and for each backend, such as 4G. Default: most of what is free",
           [&](Text text) { limits.memory_bytes = parse_size(text); }}};
}

std::vector<std::string> words_to_repeat(const ModelRequest& flags,
                                         std::vector<std::string> words) {
  // A -b that is left out may be the one that allowed the stored `against`.
  if (!flags.trust && flags.backends.size() > 1 &&
      std::ranges::any_of(flags.backends, needs_trust) &&
      std::ranges::any_of(flags.models, [](Text path) { return fs::is_directory(path); })) {
    words.emplace_back("--trust");
  }
  return words;
}

}  // namespace ulpine
