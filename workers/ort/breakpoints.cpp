#include "breakpoints.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/error.h"
#include "block_map.h"
#include "runtime.h"

namespace ulpine::ort {
namespace {

constexpr uint8_t kTrap = 0xcc;

struct Breakpoint {
  uint8_t* place;
  uint8_t original;
  std::string part;
  bool is_hit = false;  // since it was last asked for
};

std::vector<Breakpoint> breakpoints;  // by place
bool has_told_parts = false;

#ifdef __x86_64__
void on_trap(int signal, siginfo_t* /*info*/, void* context) {
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  const auto found = std::ranges::lower_bound(breakpoints, next - 1, {}, [](const auto& each) {
    return reinterpret_cast<greg_t>(each.place);
  });
  if (found == breakpoints.end() || reinterpret_cast<greg_t>(found->place) != next - 1) {
    std::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  *found->place = found->original;
  found->is_hit = true;
  --next;
}

void catch_traps() {
  struct sigaction action{};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
}
#else
void catch_traps() { refuse("coverage of ONNX Runtime needs an x86-64 processor"); }
#endif

}  // namespace

void set_breakpoints() {
  if (!breakpoints.empty()) return;
  catch_traps();
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(api().CreateSession), &library);
  const std::vector<Block> blocks = optimiser_blocks(library.dli_fname);
  if (blocks.empty()) refuse("objdump found no code of passes in {}", library.dli_fname);
  auto* base = static_cast<uint8_t*>(library.dli_fbase);
  const uintptr_t start = blocks.front().address / getpagesize() * getpagesize();
  if (mprotect(base + start, blocks.back().address + 1 - start,
               PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    refuse("coverage must write to the library's code in memory, which this system forbids");
  }
  for (const Block& block : blocks)
    breakpoints.push_back({base + block.address, base[block.address], block.part});
  for (const Breakpoint& each : breakpoints) *each.place = kTrap;
}

std::string take_coverage() {
  std::map<std::string_view, std::string> hits;
  for (size_t i = 0; i < breakpoints.size(); ++i) {
    Breakpoint& each = breakpoints[i];
    if (!has_told_parts) hits.try_emplace(each.part);
    if (!each.is_hit) continue;
    each.is_hit = false;
    hits[each.part] += fmt::format(" {}", i);
  }
  has_told_parts = true;
  std::string text;
  for (const auto& [part, places] : hits) {
    text += fmt::format("{}\t{}\t{}\n", part,
                        std::ranges::count(breakpoints, part, &Breakpoint::part), places);
  }
  return text;
}

}  // namespace ulpine::ort
