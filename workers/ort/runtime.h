#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <vector>

namespace ulpine::ort {

// Loads the library. Throws InputError if it is not an ONNX Runtime that we can drive.
void load_runtime(const std::string& library);

// These need load_runtime().
const OrtApi& api();
OrtEnv* environment();
OrtAllocator* allocator();
std::string version();
// The 24 of 1.24.2.
long release();
// With the functions that came in that release; null if the library is older.
const OrtApi* api_since(int first);
// A function that is not in the table. Throws InputError if the library lacks it.
void* exported(const std::string& name);

// Throws BackendFailure, as `unsupported` or `error`, for a status that is not null; as `crash`
// if the GPU is lost to this process.
void check(OrtStatus* status);
// Keeps this path, which may be a temporary one, out of messages.
void set_model_path(const std::string& path);

// While it lives, log messages are kept here and not printed.
struct LogCapture {
  LogCapture();
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture();

  std::vector<std::string> lines;
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls an API function whose last argument receives a new object.
template <typename T, typename Create, typename... Args>
Owned<T> make(void (*release)(T*), Create create, Args... args) {
  T* object = nullptr;
  check(create(args..., &object));
  return {object, release};
}

}  // namespace ulpine::ort
