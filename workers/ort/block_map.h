#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ulpine::ort {

struct Block {
  uintptr_t address = 0;  // in the file
  std::string part;       // the class or namespace of its function
};

// The basic blocks of the graph optimiser in that library, by address. objdump finds them once, and
// they are cached. Throws InputError if it cannot, as for a library without symbols.
std::vector<Block> optimiser_blocks(const std::filesystem::path& library);

}  // namespace ulpine::ort
