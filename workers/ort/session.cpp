#include "session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "process/failure.h"
#include "process/process.h"
#include "providers.h"
#include "values.h"

namespace ulpine::ort {
namespace {

using namespace std::string_view_literals;

constexpr auto kLevels = std::to_array<std::pair<std::string_view, GraphOptimizationLevel>>({
    {"none", ORT_DISABLE_ALL},
    {"basic", ORT_ENABLE_BASIC},
    {"extended", ORT_ENABLE_EXTENDED},
    {"all", ORT_ENABLE_ALL},
});

// The rules inside the rule-based transformers, in the order in which they run. They can be
// disabled, but no log names them.
constexpr auto kLevel1Rules = std::to_array<std::string_view>({"EliminateIdentity",
                                                               "EliminateSlice",
                                                               "UnsqueezeElimination",
                                                               "EliminateDropout",
                                                               "ExpandElimination",
                                                               "CastElimination",
                                                               "CastChainElimination",
                                                               "PreShapeNodeElimination",
                                                               "NoopElimination",
                                                               "DivMulFusion",
                                                               "FuseReluClip",
                                                               "GemmSumFusion",
                                                               "GemmTransposeFusion",
                                                               "NotWhereFusion",
                                                               "ConvAddFusion",
                                                               "ConvMulFusion",
                                                               "ConvBNFusion",
                                                               "Pad_Fusion",
                                                               "MatMul_BatchNormalization_Fusion",
                                                               "LabelEncoderFusion"});
constexpr auto kLevel2Rules =
    std::to_array<std::string_view>({"ClipQuantRewrite", "ReluQuantRewrite"});

// The ModelProto of: g (float[1] x) => (float[1] y) { y = Identity(x) }, at opset 13.
constexpr std::string_view kProbeModel =
    "\x08\x07:9\n\x12\n\x01x\x12\x01y\"\x08Identity:\x00\x12\x01gZ\x0f\n\x01x\x12\n\n\x08\x08\x01"
    "\x12\x04\n\x02\x08\x01"
    "b\x0f\n\x01y\x12\n\n\x08\x08\x01\x12\x04\n\x02\x08\x01"
    "B\x04\n\x00\x10\r"sv;

std::string value_of(const Options& options, std::string_view key, std::string_view otherwise) {
  const auto found = options.find(key);
  return found == options.end() ? std::string(otherwise)
                                : fmt::format("{}", fmt::join(found->second, ";"));
}

// Most options are entries of the configuration. A few have functions of their own.
void configure(OrtSessionOptions* settings, const std::string& entry) {
  const size_t equals = entry.find('=');
  if (equals == std::string::npos || equals == 0)
    refuse("config takes KEY=VALUE, as in config=session.x64quantprecision=1, not \"{}\"", entry);
  const std::string key = entry.substr(0, equals), value = entry.substr(equals + 1);
  const auto is_on = [&] {
    if (value != "0" && value != "1") refuse("config: {} takes 0 or 1, not \"{}\"", key, value);
    return value == "1";
  };
  if (key == "enable_mem_pattern") {
    check((is_on() ? api().EnableMemPattern : api().DisableMemPattern)(settings));
  } else if (key == "enable_cpu_mem_arena") {
    check((is_on() ? api().EnableCpuMemArena : api().DisableCpuMemArena)(settings));
  } else if (key == "execution_mode") {
    check(api().SetSessionExecutionMode(settings, is_on() ? ORT_PARALLEL : ORT_SEQUENTIAL));
  } else if (key.find('.') == std::string::npos) {
    // ONNX Runtime would ignore it.
    refuse("config: \"{}\" is no session option; those are named like session.disable_prepacking",
           key);
  } else {
    check(api().AddSessionConfigEntry(settings, key.c_str(), value.c_str()));
  }
}

void add_custom_operators(OrtSessionOptions* settings, const std::string& library) {
  try {
    void* handle = nullptr;  // it stays loaded, as sessions use it
    check(api().RegisterCustomOpsLibrary(settings, library.c_str(), &handle));
  } catch (const BackendFailure& failure) {
    refuse("cannot use the custom operators of {}: {}", library, failure.what());
  }
}

Owned<OrtSessionOptions> session_settings(const Options& options, int threads, bool timed = false) {
  Owned<OrtSessionOptions> settings = make(api().ReleaseSessionOptions, api().CreateSessionOptions);
  const auto set = [&](const char* key, const std::string& value) {
    check(api().AddSessionConfigEntry(settings.get(), key, value.c_str()));
  };
  check(api().SetIntraOpNumThreads(settings.get(), threads));
  // Otherwise the reference runs beside us, on the same cores.
  if (!timed) set("session.intra_op.allow_spinning", "0");
  // Or a file named *.ort would be read as ONNX Runtime's own format.
  set("session.load_model_format", "ONNX");
  for (const auto& [name, level] : kLevels) {
    if (name != value_of(options, "opt", "all")) continue;
    check(api().SetSessionGraphOptimizationLevel(settings.get(), level));
  }
  if (options.contains("disable")) {
    set("optimization.disable_specified_optimizers", value_of(options, "disable", ""));
  }
  if (const auto config = options.find("config"); config != options.end()) {
    for (const std::string& entry : config->second) configure(settings.get(), entry);
  }
  if (options.contains("custom_ops"))
    add_custom_operators(settings.get(), value_of(options, "custom_ops", ""));
  add_provider(settings.get(), value_of(options, "provider", "cpu"),
               value_of(options, "tf32", "off") == "on");
  return settings;
}

// The transformers that the library logs as it optimises a model, in order.
std::vector<std::string> applied_transformers(const Options& options) {
  const LogCapture log;
  const Owned<OrtSessionOptions> settings = session_settings(options, 1);
  check(api().SetSessionLogSeverityLevel(settings.get(), ORT_LOGGING_LEVEL_INFO));
  make(api().ReleaseSession, api().CreateSessionFromArray, environment(), kProbeModel.data(),
       kProbeModel.size(), settings.get());
  constexpr std::string_view kPrefix = "GraphTransformer ";
  std::vector<std::string> names;
  for (const std::string& line : log.lines) {
    const size_t end = line.find(" modified:");
    if (!line.starts_with(kPrefix) || end == std::string::npos) continue;
    const std::string name = line.substr(kPrefix.size(), end - kPrefix.size());
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

// ONNX Runtime ignores names that it cannot disable, and old versions ignore them all. So this
// offers only the transformers that are seen to go.
std::vector<std::string> passes_that_can_be_disabled() {
  std::vector<std::string> names = applied_transformers({});
  for (const std::string& stays : applied_transformers({{"disable", names}})) {
    std::erase(names, stays);
  }
  const auto add_rules = [&](std::string_view driver, std::span<const std::string_view> rules) {
    const auto place = std::ranges::find(names, driver);
    names.insert(place == names.end() ? place : place + 1, rules.begin(), rules.end());
  };
  if (!names.empty()) {
    add_rules("Level1_RuleBasedTransformer", kLevel1Rules);
    add_rules("Level2_RuleBasedTransformer", kLevel2Rules);
  }
  return names;
}

// A provider that fails on the plainest model lacks a library or a device: that is no finding.
// Once will do, as a worker keeps to one provider.
void try_provider(const Options& options) {
  static bool works = false;
  const std::string provider = value_of(options, "provider", "cpu");
  if (works || provider == "cpu") return;
  const Options plain{{"provider", {provider}}, {"tf32", {value_of(options, "tf32", "off")}}};
  try {
    make(api().ReleaseSession, api().CreateSessionFromArray, environment(), kProbeModel.data(),
         kProbeModel.size(), session_settings(plain, 1).get());
  } catch (const BackendFailure& failure) {
    refuse("cannot use the provider {}: {}", provider, failure.what());
  }
  works = true;
}

Owned<OrtSession> open(const std::string& path, const Options& options, const std::string& saved,
                       bool timed) {
  try_provider(options);
  const char* threads = std::getenv("ULPINE_THREADS");
  const Owned<OrtSessionOptions> settings = session_settings(
      options, threads == nullptr ? 1 : static_cast<int>(std::strtol(threads, nullptr, 10)), timed);
  if (!saved.empty()) check(api().SetOptimizedModelFilePath(settings.get(), saved.c_str()));
  set_model_path(path);
  return make(api().ReleaseSession, api().CreateSession, environment(), path.c_str(),
              settings.get());
}

template <typename Count, typename Name>
std::vector<std::string> port_names(const OrtSession* session, Count get_count, Name get_name) {
  size_t count = 0;
  check(get_count(session, &count));
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    char* name = nullptr;
    check(get_name(session, i, allocator(), &name));
    names.emplace_back(name);
    allocator()->Free(allocator(), name);
  }
  return names;
}

}  // namespace

Description describe_runtime() {
  Description description{.product = "onnxruntime",
                          .version = version(),
                          .capabilities = {"time", "dump_ir"},
                          .unoptimised = {{"opt", {"none"}}}};
  OptionInfo level{.key = "opt", .help = "graph optimisation level", .default_value = "all"};
  for (const auto& entry : kLevels) level.choices.emplace_back(entry.first);
  description.options = {level, {"provider", "execution provider", "cpu", providers()}};
  if (std::ranges::count(description.options.back().choices, "cuda") > 0) {
    description.options.push_back(
        {"tf32", "let NVIDIA's libraries use TF32", "off", {"off", "on"}});
  }
  description.options.push_back(
      {.key = "config", .help = "session options, each as KEY=VALUE", .list = true});
  description.options.push_back({.key = "custom_ops", .help = "a library of custom operators"});
  description.options.push_back(
      {"coverage", "give the code that was reached, in place of IR", "off", {"off", "on"}});
  if (std::vector<std::string> passes = passes_that_can_be_disabled(); !passes.empty()) {
    description.options.push_back({.key = "disable",
                                   .help = "transformers and rewrite rules to leave out",
                                   .choices = std::move(passes),
                                   .list = true,
                                   .passes = true});
  }
  return description;
}

struct Session::Feed {
  std::vector<Owned<OrtValue>> owned;
  std::vector<const char*> names;
  std::vector<const OrtValue*> values;
};

Session::Session(const std::string& model_path, const Options& options,
                 const std::string& optimised_path, bool timed)
    : session_(open(model_path, options, optimised_path, timed)),
      input_names_(
          port_names(session_.get(), api().SessionGetInputCount, api().SessionGetInputName)),
      output_names_(
          port_names(session_.get(), api().SessionGetOutputCount, api().SessionGetOutputName)) {
  const std::string provider = value_of(options, "provider", "cpu");
  const bool tf32 = platform_of(provider) == "cuda" && value_of(options, "tf32", "off") == "on";
  placement_ = {{"platform", platform_of(provider)},
                {"device", device_of(session_.get(), provider)},
                {"precision", tf32 ? "tf32" : "f32"}};
}

Session::Feed Session::feed(std::span<const Data> inputs) const {
  if (inputs.size() != input_names_.size()) {
    throw BackendFailure(Verdict::error, fmt::format("the session takes {} inputs, not {}",
                                                     input_names_.size(), inputs.size()));
  }
  Feed feed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const OrtValue* value = feed.owned.emplace_back(to_ort(inputs[i])).get();
    if (value == nullptr) continue;  // an optional that is not fed is empty
    feed.names.push_back(input_names_[i].c_str());
    feed.values.push_back(value);
  }
  return feed;
}

std::vector<Owned<OrtValue>> Session::call(const Feed& feed) const {
  std::vector<const char*> names(output_names_.size());
  std::ranges::transform(output_names_, names.begin(), &std::string::c_str);
  std::vector<OrtValue*> results(names.size());
  check(api().Run(session_.get(), nullptr, feed.names.data(), feed.values.data(),
                  feed.values.size(), names.data(), names.size(), results.data()));
  std::vector<Owned<OrtValue>> outputs;
  outputs.reserve(results.size());
  for (OrtValue* result : results) outputs.emplace_back(result, api().ReleaseValue);
  return outputs;
}

std::vector<Data> Session::run(std::span<const Data> inputs) const {
  std::vector<Data> outputs;
  for (Owned<OrtValue>& output : call(feed(inputs))) outputs.push_back(from_ort(std::move(output)));
  return outputs;
}

std::vector<double> Session::time(std::span<const Data> inputs, int runs) const {
  const Feed fed = feed(inputs);
  std::vector<double> seconds(static_cast<size_t>(runs));
  for (double& taken : seconds) {
    const Stopwatch clock;
    call(fed);
    taken = clock.seconds();
  }
  return seconds;
}

}  // namespace ulpine::ort
