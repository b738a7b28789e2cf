#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace ulpine {

// Linking these libraries would slow every start, so each is loaded when it is first called.
inline void* library_function(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY);
  void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (function == nullptr) refuse("bench needs {}, which is missing", library);
  return function;
}

#define ULPINE_FROM(library, name) \
  reinterpret_cast<decltype(&(name))>(library_function(library, #name))

}  // namespace ulpine
