#include "block_map.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/cache.h"
#include "base/error.h"
#include "base/files.h"
#include "base/seal.h"
#include "base/text.h"
#include "process/descriptors.h"
#include "process/spawn.h"

namespace ulpine::ort {
namespace {

std::string objdump(std::vector<std::string> arguments) {
  const TempDir folder;
  const std::filesystem::path path = folder.path() / "listing";
  const Descriptor listing(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  arguments.insert(arguments.begin(), {"/usr/bin/env", "LC_ALL=C", "objdump"});
  int status = 0;
  waitpid(spawn(std::move(arguments), {.descriptors = {{listing.get(), 1}}}), &status, 0);
  if (status != 0) refuse("coverage needs GNU objdump, of binutils, which is missing or failed");
  return read_text(path);
}

// Zero if the text begins with no number.
uintptr_t leading_hex(std::string_view text) {
  text = trim(text);
  uintptr_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, 16);
  return number;
}

// From a mangled name. Empty for the templates of libraries.
std::string part_of(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return {};
  symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNK"), symbol.size()));
  std::vector<std::string_view> scopes;
  while (true) {
    if (symbol.starts_with('L')) symbol.remove_prefix(1);
    size_t length = 0;
    const char* name = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length).ptr;
    symbol.remove_prefix(name - symbol.data());
    if (length == 0 || length > symbol.size()) break;
    if (!symbol.starts_with("_GLOBAL__N")) scopes.push_back(symbol.substr(0, length));
    symbol.remove_prefix(length);
  }
  if (scopes.size() < 2 || !scopes[0].starts_with("onnx")) return {};
  if (scopes[0] != "onnxruntime") return std::string(scopes[0]);
  const bool is_of_class = scopes.size() > 2 || symbol.starts_with('C') || symbol.starts_with('D');
  return is_of_class ? std::string(scopes[1]) : "other functions";
}

// The linker keeps the optimiser together, so its helpers lie between its first and last pass.
std::vector<std::string> optimiser_range(const std::filesystem::path& library) {
  uintptr_t start = UINTPTR_MAX;
  uintptr_t stop = 0;
  const std::string table = objdump({"--syms", library});
  for (const std::string_view line : split_on(table, '\n')) {
    const size_t size = line.find(".text\t");
    if (size == std::string_view::npos || line.ends_with(".cold") ||
        line.find(" _ZNK11onnxruntime") == std::string_view::npos ||
        !mentions(line, {"9applyimpl", "16satisfycondition"})) {
      continue;
    }
    start = std::min(start, leading_hex(line));
    stop = std::max(stop, leading_hex(line) + leading_hex(line.substr(size + 6)));
  }
  if (stop == 0) refuse("coverage needs symbols, and {} has none for its passes", library.string());
  return {fmt::format("--start-address={}", start), fmt::format("--stop-address={}", stop)};
}

// A block begins a function, follows a jump or a return, or is the target of a jump.
std::string list_blocks(const std::filesystem::path& library) {
  std::vector<std::string> arguments = optimiser_range(library);
  arguments.insert(arguments.end(), {"--disassemble", "--no-show-raw-insn", library});
  const std::string listing = objdump(std::move(arguments));
  std::vector<Block> instructions;
  std::set<uintptr_t> leaders;
  std::string part;
  bool leads = false;
  for (const std::string_view line : split_on(listing, '\n')) {
    if (line.ends_with(">:")) {
      part = part_of(line.substr(line.find('<') + 1));
      leads = true;
    }
    const size_t colon = line.find(":\t");
    if (part.empty() || colon == std::string_view::npos) continue;
    const std::vector<std::string> words = split_list(line.substr(colon + 2), " ");
    const std::string_view code = line.substr(colon, line.find_first_of("<#") - colon);
    if (words.empty() || mentions(code, {"nop", "xchg   %ax,%ax", "int3"})) continue;
    instructions.push_back({leading_hex(line), part});
    if (leads) leaders.insert(instructions.back().address);
    leads = words[0].starts_with('j') || mentions(code, {"jmp", "ret"});
    if (words[0].starts_with('j') && words.size() > 1) leaders.insert(leading_hex(words[1]));
  }
  std::string text;
  for (const Block& each : instructions) {
    if (leaders.contains(each.address)) text += fmt::format("{:x}\t{}\n", each.address, each.part);
  }
  return text;
}

}  // namespace

std::vector<Block> optimiser_blocks(const std::filesystem::path& library) {
  const std::filesystem::path path =
      cache_folder("blocks-1") / checksum_text(map_file(library).view());
  // A breakpoint in the midst of an instruction would be a crash of our making.
  if (!exists(path) || seal_of(read_text(path)) != Seal::intact)
    write_file(path, sealed(list_blocks(library), "# "));
  const std::string text = read_text(path);
  std::vector<Block> blocks;
  for (const std::string_view line : split_on(text, '\n')) {
    if (const size_t tab = line.find('\t'); tab != std::string_view::npos)
      blocks.push_back({leading_hex(line), std::string(line.substr(tab + 1))});
  }
  return blocks;
}

}  // namespace ulpine::ort
