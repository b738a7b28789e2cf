#pragma once

#include <string>

// Coverage of the stock library: a breakpoint at each block, which goes when it is first hit.
namespace ulpine::ort {

// Once the runtime is loaded. Later calls do nothing. Throws InputError.
void set_breakpoints();

// coverage.txt of docs/protocol.md.
std::string take_coverage();

}  // namespace ulpine::ort
