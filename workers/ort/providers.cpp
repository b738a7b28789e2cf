#include "providers.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <set>
#include <span>

#include "backend/description_wire.h"
#include "base/error.h"
#include "base/text.h"
#include "process/failure.h"

namespace ulpine::ort {
namespace {

// The releases that brought plug-ins, and the record of which provider took each node.
constexpr int kPluginsSince = 22;
constexpr int kAssignmentsSince = 24;
constexpr int kAssignmentsOfPluginsSince = 32;
constexpr size_t kMostOperatorsNamed = 8;

// SessionOptionsAppendExecutionProvider heeds case, and before 1.22 takes only such short names.
constexpr auto kShortNames = std::to_array<std::string_view>(
    {"QNN", "SNPE", "XNNPACK", "OpenVINO", "VitisAI", "CoreML", "WebGPU"});
// It does not take these, which have functions of their own, with 0 for the first device.
constexpr auto kWithOwnFunction = std::to_array<std::string_view>({"Dnnl", "MIGraphX", "ROCM"});
constexpr auto kLikeCuda =
    std::to_array<std::string_view>({"cuda", "migraphx", "nvtensorrtrtx", "rocm", "tensorrt"});

const OrtEpDevice* plugin_device = nullptr;
std::string plugin_device_name;

std::string spec_name(std::string_view name) {
  return lowercase(name.substr(0, name.find("ExecutionProvider")));
}

std::string spelling_among(std::span<const std::string> names, const std::string& provider) {
  const auto found = std::ranges::find(names, provider, spec_name);
  return found == names.end() ? "" : *found;
}

std::string spelling_among(std::span<const std::string_view> names, const std::string& provider) {
  return spelling_among(std::vector<std::string>(names.begin(), names.end()), provider);
}

std::vector<std::string> built_in_providers() {
  char** names = nullptr;
  int count = 0;
  check(api().GetAvailableProviders(&names, &count));
  std::vector<std::string> result(names, names + count);
  check(api().ReleaseAvailableProviders(names, count));
  return result;
}

void add_nvidia(OrtSessionOptions* settings, bool tensorrt, bool tf32) {
  // NVIDIA's libraries read this once, so the pool keeps a worker to one value of tf32.
  if (tf32) {
    unsetenv("NVIDIA_TF32_OVERRIDE");
  } else {
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
  }
  if (tensorrt) {
    const auto engine =
        make(api().ReleaseTensorRTProviderOptions, api().CreateTensorRTProviderOptions);
    check(api().SessionOptionsAppendExecutionProvider_TensorRT_V2(settings, engine.get()));
  }
  const auto cuda = make(api().ReleaseCUDAProviderOptions, api().CreateCUDAProviderOptions);
  check(api().SessionOptionsAppendExecutionProvider_CUDA_V2(settings, cuda.get()));
}

void append(OrtSessionOptions* settings, const std::string& provider, bool tf32) {
  if (provider == "cuda" || provider == "tensorrt") {
    add_nvidia(settings, provider == "tensorrt", tf32);
  } else if (provider == "webgpu" && plugin_device != nullptr) {
    // Making the device anew for each model would take most of a campaign's time.
    const char *key = "preserveDevice", *value = "1";
    check(api_since(kPluginsSince)
              ->SessionOptionsAppendExecutionProvider_V2(settings, environment(), &plugin_device, 1,
                                                         &key, &value, 1));
  } else if (const std::string own = spelling_among(kWithOwnFunction, provider); !own.empty()) {
    using Append = OrtStatus* (*)(OrtSessionOptions*, int);
    check(reinterpret_cast<Append>(exported("OrtSessionOptionsAppendExecutionProvider_" + own))(
        settings, 0));
  } else {
    std::string name = spelling_among(kShortNames, provider);
    if (name.empty()) name = spelling_among(built_in_providers(), provider);
    check(api().SessionOptionsAppendExecutionProvider(settings, name.c_str(), nullptr, nullptr, 0));
  }
}

// The operator of each node, by the provider that took it.
std::map<std::string, std::vector<std::string>> assignments(const OrtApi& table,
                                                            const OrtSession* session) {
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  size_t part_count = 0;
  check(table.Session_GetEpGraphAssignmentInfo(session, &parts, &part_count));
  std::map<std::string, std::vector<std::string>> taken;
  for (const OrtEpAssignedSubgraph* part : std::span(parts, part_count)) {
    const char* provider = nullptr;
    const OrtEpAssignedNode* const* nodes = nullptr;
    size_t node_count = 0;
    check(table.EpAssignedSubgraph_GetEpName(part, &provider));
    check(table.EpAssignedSubgraph_GetNodes(part, &nodes, &node_count));
    for (const OrtEpAssignedNode* node : std::span(nodes, node_count)) {
      const char* op = nullptr;
      check(table.EpAssignedNode_GetOperatorType(node, &op));
      taken[spec_name(provider)].emplace_back(op);
    }
  }
  return taken;
}

std::string operators_among(const std::vector<std::string>& nodes) {
  const std::set<std::string> distinct(nodes.begin(), nodes.end());
  std::vector<std::string> names(distinct.begin(), distinct.end());
  if (names.size() > kMostOperatorsNamed) {
    names.resize(kMostOperatorsNamed);
    names.emplace_back("...");
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

void register_plugin(const WebGpuPlugin& plugin) {
  const OrtApi* table = api_since(kPluginsSince);
  if (table == nullptr) refuse("ONNX Runtime {} is too old for the WebGPU plug-in", version());
  // The plug-in asks for the loader by its bare name, and then gets this one.
  if (dlopen(plugin.vulkan_loader.c_str(), RTLD_NOW) == nullptr) refuse("{}", dlerror());
  check(table->RegisterExecutionProviderLibrary(environment(), "webgpu", plugin.library.c_str()));
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  check(table->GetEpDevices(environment(), &devices, &count));
  for (const OrtEpDevice* device : std::span(devices, count)) {
    if (spec_name(table->EpDevice_EpName(device)) != "webgpu") continue;
    plugin_device = device;
    plugin_device_name = plugin.device;
    return;
  }
  refuse("the WebGPU plug-in finds no device");
}

std::vector<std::string> providers() {
  std::vector<std::string> result;
  for (const std::string& name : built_in_providers()) result.push_back(spec_name(name));
  std::erase(result, "azure");  // it calls a web service, and computes nothing
  if (plugin_device != nullptr && std::ranges::count(result, "webgpu") == 0) {
    result.emplace_back("webgpu");
  }
  return result;
}

void add_provider(OrtSessionOptions* settings, const std::string& provider, bool tf32) {
  if (provider == "cpu") return;
  const LogCapture log;  // only that says which library is missing
  try {
    check(api().AddSessionConfigEntry(settings, "session.record_ep_graph_assignment_info", "1"));
    append(settings, provider, tf32);
  } catch (const BackendFailure& failure) {
    refuse("cannot use the provider {}: {}", provider,
           log.lines.empty() ? failure.what() : log.lines.back());
  }
}

std::string platform_of(const std::string& provider) {
  if (provider == "webgpu") return provider;
  return std::ranges::count(kLikeCuda, provider) > 0 ? "cuda" : "cpu";
}

std::string device_of(const OrtSession* session, const std::string& provider) {
  if (provider == "cpu") return provider;
  const bool is_plugin = provider == "webgpu" && plugin_device != nullptr;
  std::string text = is_plugin ? plugin_device_name : provider;
  const OrtApi* table = api_since(kAssignmentsSince);
  if (is_plugin && release() < kAssignmentsOfPluginsSince) table = nullptr;
  if (table == nullptr) return text + "; this release does not say which nodes it leaves to cpu";
  const auto taken = assignments(*table, session);
  if (taken.size() == 1 && taken.contains("cpu")) {
    throw BackendFailure(Verdict::unsupported,
                         fmt::format("{}: the provider {} does not take {}", kAllOnProcessor,
                                     provider, operators_among(taken.at("cpu"))));
  }
  size_t total = 0;
  for (const auto& [other, nodes] : taken) total += nodes.size();
  for (const auto& [other, nodes] : taken) {
    if (other == provider) continue;
    text += fmt::format("; {} of {} nodes on {}: {}", nodes.size(), total, other,
                        operators_among(nodes));
  }
  return text;
}

}  // namespace ulpine::ort
