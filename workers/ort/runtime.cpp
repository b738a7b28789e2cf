#include "runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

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
    "not currently registered or supported",
    "not support ",
    "only support",
    "not implemented",
});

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
bool says_it_lacks(const std::string& message) {
  std::string words = lowercase(message);
  for (size_t at = 0; (at = words.find("name:'", at)) != std::string::npos; ++at) {
    words.erase(at, words.find('\'', at + 6) - at);
  }
  return std::ranges::any_of(
      kLacks, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
}

}  // namespace

void load_runtime(const std::string& library) {
  // It looks for its providers beside the path that it was loaded by.
  std::error_code missing;
  const std::filesystem::path real = std::filesystem::canonical(library, missing);
  if (missing) refuse("{}: {}", library, missing.message());
  void* handle = dlopen(real.c_str(), RTLD_LAZY | RTLD_LOCAL);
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

const OrtEnv* environment() { return shared_environment; }

OrtAllocator* allocator() {
  OrtAllocator* result = nullptr;
  check(table->GetAllocatorWithDefaultOptions(&result));
  return result;
}

std::string version() { return base->GetVersionString(); }

std::vector<std::string> providers() {
  char** names = nullptr;
  int count = 0;
  check(table->GetAvailableProviders(&names, &count));
  std::vector<std::string> result;
  for (const std::string_view name : std::span(names, static_cast<size_t>(count))) {
    const std::string provider = lowercase(name.substr(0, name.find("ExecutionProvider")));
    // That one calls a web service, and computes nothing.
    if (provider != "azure") result.push_back(provider);
  }
  check(table->ReleaseAvailableProviders(names, count));
  return result;
}

void set_model_path(const std::string& path) { model_path = path; }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, table->ReleaseStatus);
  std::string message = table->GetErrorMessage(status);
  const std::string preamble = fmt::format("Load model from {} failed:", model_path);
  if (message.starts_with(preamble)) message.erase(0, preamble.size());
  const bool lacks = table->GetErrorCode(status) == ORT_NOT_IMPLEMENTED || says_it_lacks(message);
  throw BackendFailure(lacks ? Verdict::unsupported : Verdict::error, message);
}

LogCapture::LogCapture() { capture = this; }

LogCapture::~LogCapture() { capture = nullptr; }

}  // namespace ulpine::ort
