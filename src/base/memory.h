#pragma once

#include <cstddef>
#include <memory>

namespace ulpine {

// Uninitialised bytes, aligned for any vector unit. Large blocks are reused after release, as
// fresh pages cost more than the arithmetic done in them.
// Throws InputError when the live total would pass the limit.
std::shared_ptr<std::byte> allocate(size_t bytes);

// The most that allocate() hands out at once under the current Resources.
size_t memory_limit();

// What the system, and this process's control group, could still give.
size_t available_memory();

}  // namespace ulpine
