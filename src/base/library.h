#pragma once

#include <dlfcn.h>

#include "base/error.h"

// Linking these libraries would slow every start, so each is loaded when it is first called.
// cmake/InstallLibraries.cmake names them too.
namespace ulpine {

inline constexpr const char* kLibArchive = "libarchive.so.13";
inline constexpr const char* kLibCrypto = "libcrypto.so.3";
inline constexpr const char* kLibCurl = "libcurl.so.4";
inline constexpr const char* kLibMpfr = "libmpfr.so.6";

inline void* library_function(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY);
  void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (function == nullptr) throw Unsupported(fmt::format("{} is missing", library));
  return function;
}

// The function `name`, with the type that its header declares.
#define ULPINE_FROM(library, name) \
  reinterpret_cast<decltype(&(name))>(library_function(library, #name))

}  // namespace ulpine
