#pragma once

#include <span>
#include <string>
#include <string_view>

#include "backend/spec.h"

// What own_python() has. It is asked once, when that first matters; if it cannot say, it has
// nothing.
namespace ulpine {

// The backend whose `class=` names a user's Python class.
inline constexpr std::string_view kClassBackend = "python";
inline constexpr std::string_view kClassSummary = "a Python class of your own";

bool own_python_has_compiler(std::string_view backend);

// If `spec` is the embedded ONNX Runtime, and the active Python environment has another `version`,
// says how to test that one. It starts no Python.
void warn_of_other_runtime(const BackendSpec& spec, std::string_view version);

// Users' classes that packages have registered as entry points.
std::span<const std::string> plugin_names();

// A user's class, by `class=` or as a plugin.
bool is_users_class(std::string_view backend);

// What workers/user_class.py finds the spec's class by, from any folder.
std::string class_target(const BackendSpec& spec);
// Of "FILE.py:CLASS". Any other text is returned as it is.
std::string file_of_class(const std::string& target);

}  // namespace ulpine
