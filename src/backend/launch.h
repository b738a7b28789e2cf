#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "backend/description.h"

namespace ulpine {

// The Python that goes with this ulpine: $ULPINE_PYTHON, which the Python package sets; the one
// that it is installed beside; or else python3 on PATH. Throws InputError if there is none.
std::string own_python();

// The interpreter, with its flags, that has the compiler of a built-in Python backend.
// Throws InputError if there is none.
std::vector<std::string> python_command(const BackendSpec& spec);

// The shell command that installs these backends for this ulpine.
std::string install_command(const std::vector<std::string>& backends);

// The program and arguments of the spec's worker; for `command`, just the program.
// Throws InputError if it is not installed.
std::vector<std::string> launch_command(const BackendSpec& spec);

// The keys that choose the worker. The worker itself never sees them.
std::vector<OptionInfo> launch_options(const BackendKind& kind);

// What to try when the spec's worker does not start.
std::string launch_hint(const BackendSpec& spec);

}  // namespace ulpine
