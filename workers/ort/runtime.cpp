#include "runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "process/failure.h"

namespace ulpine::ort {
namespace {

// The table of functions only grows, so asking for the oldest that has all we call serves the most.
constexpr uint32_t kApiVersion = 12;

// How ONNX Runtime says "I lack this" under a general error code. In lower case.
constexpr auto kLacks = std::to_array<std::string_view>({
    "support for models stamped with official released onnx opset",
    "is not a registered function/op",
    "no op registered for",
    "unrecognized attribute",  // of a later definition: we have checked the node against ours
    "unsupported",
    "not supported",
    "not currently supported",
    "not currently registered or supported",
    "not yet supported",
    "provider type for",  // ... is not set: with two providers, this is how it lacks a kernel
    "fallback to cpu ep has been explicitly disabled",
    "not support ",
    "only support",
    "not implemented",
});

// After one of these, every later call to the GPU fails, whatever the model.
constexpr auto kLostDevice = std::to_array<std::string_view>(
    {"device-side assert", "illegal memory access", "illegal instruction", "misaligned address",
     "launch failure", "device lost", "device is lost", "[device] is lost"});

void* handle = nullptr;
const OrtApiBase* base = nullptr;
const OrtApi* table = nullptr;
OrtEnv* shared_environment = nullptr;
LogCapture* capture = nullptr;
std::string model_path;

void log(void*, OrtLoggingLevel level, const char*, const char*, const char*, const char* message) {
  if (capture != nullptr) {
    capture->lines.emplace_back(message);
  } else if (level >= ORT_LOGGING_LEVEL_WARNING) {
    std::fprintf(stderr, "%s\n", message);
  }
}

// Quoted names are the user's words, not the runtime's.
bool says(const std::string& message, std::span<const std::string_view> phrases) {
  std::string words = lowercase(message);
  for (size_t at = 0; (at = words.find("name:'", at)) != std::string::npos; ++at) {
    words.erase(at, words.find('\'', at + 6) - at);
  }
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
}

}  // namespace

void load_runtime(const std::string& library) {
  // It looks for its providers beside the path that it was loaded by.
  std::error_code missing;
  const std::filesystem::path real = std::filesystem::canonical(library, missing);
  if (missing) refuse("{}: {}", library, missing.message());
  // From its first call on, Microsoft's build reports over the network. The call below is too late.
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  handle = dlopen(real.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) refuse("{}", dlerror());
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"));
  if (get_base == nullptr) refuse("{} is not ONNX Runtime: it has no OrtGetApiBase", library);
  base = get_base();
  table = base->GetApi(kApiVersion);
  if (table == nullptr) {
    refuse("{} is ONNX Runtime {}, and 1.{} is the oldest that works", library, version(),
           kApiVersion);
  }
  check(table->CreateEnvWithCustomLogger(log, nullptr, ORT_LOGGING_LEVEL_WARNING, "ulpine",
                                         &shared_environment));
  check(table->DisableTelemetryEvents(shared_environment));
}

const OrtApi& api() { return *table; }

OrtEnv* environment() { return shared_environment; }

OrtAllocator* allocator() {
  OrtAllocator* result = nullptr;
  check(table->GetAllocatorWithDefaultOptions(&result));
  return result;
}

std::string version() { return base->GetVersionString(); }

long release() {
  const std::string text = version();
  return std::strtol(text.c_str() + text.find('.') + 1, nullptr, 10);
}

const OrtApi* api_since(int first) { return release() >= first ? base->GetApi(first) : nullptr; }

void* exported(const std::string& name) {
  void* function = dlsym(handle, name.c_str());
  if (function == nullptr) refuse("this build of ONNX Runtime has no {}", name);
  return function;
}

void set_model_path(const std::string& path) { model_path = path; }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, table->ReleaseStatus);
  std::string message = table->GetErrorMessage(status);
  const std::string preamble = fmt::format("Load model from {} failed:", model_path);
  if (message.starts_with(preamble)) message.erase(0, preamble.size());
  if (says(message, kLostDevice)) throw BackendFailure(Verdict::crash, message);
  const bool lacks = table->GetErrorCode(status) == ORT_NOT_IMPLEMENTED || says(message, kLacks);
  throw BackendFailure(lacks ? Verdict::unsupported : Verdict::error, message);
}

LogCapture::LogCapture() { capture = this; }

LogCapture::~LogCapture() { capture = nullptr; }

}  // namespace ulpine::ort
