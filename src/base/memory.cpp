#include "base/memory.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/resources.h"
#include "base/text.h"

namespace ulpine {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kPooledFrom = size_t{32} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kPoolCapacity = size_t{96} << 20;
// Or a long campaign would fill the pool with sizes that it met once.
constexpr auto kLongestIdle = std::chrono::seconds(2);

// Released blocks by size. The most recently released comes back first, as it is still in cache.
class Pool {
 public:
  void* take(size_t bytes) {
    {
      const std::scoped_lock lock(mutex_);
      const auto [first, end] = free_.equal_range(bytes);
      if (first != end) return remove(std::prev(end));
    }
    if (bytes < kHugePage) return std::aligned_alloc(kAlignment, bytes);
    void* fresh = nullptr;
    if (posix_memalign(&fresh, kHugePage, bytes) != 0) return nullptr;
    madvise(fresh, bytes, MADV_HUGEPAGE);
    return fresh;
  }

  void give(void* block, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (now > swept_ + kLongestIdle) sweep(now);
    free_.emplace(bytes, Idle{block, now});
    held_ += bytes;
    while (held_ > kPoolCapacity) std::free(remove(std::prev(free_.end())));
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Idle {
    void* memory;
    Clock::time_point since;
  };
  using Blocks = std::multimap<size_t, Idle>;

  void sweep(Clock::time_point now) {
    swept_ = now;
    for (auto next = free_.begin(); next != free_.end();) {
      const auto block = next++;
      if (now > block->second.since + kLongestIdle) std::free(remove(block));
    }
    // By itself malloc returns only the top of its heap, which one small survivor can hold up.
    malloc_trim(0);
  }

  void* remove(Blocks::iterator block) {
    void* memory = block->second.memory;
    held_ -= block->first;
    free_.erase(block);
    return memory;
  }

  std::mutex mutex_;
  Blocks free_;
  size_t held_ = 0;
  Clock::time_point swept_;
};

// Never destroyed, as static tensors may be released after it would have been.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

// Eight sizes for each power of two, so that blocks fit again and little is wasted.
size_t size_class(size_t bytes) {
  const size_t step = std::max(kAlignment, bytes < kPooledFrom ? 0 : std::bit_floor(bytes) / 8);
  return std::max(step, (bytes + step - 1) / step * step);
}

// The address sanitizer should see the bytes that were asked for, and not the whole block.
std::byte* exposed(void* block, [[maybe_unused]] size_t bytes, [[maybe_unused]] size_t rounded) {
  ASAN_POISON_MEMORY_REGION(block, rounded);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return static_cast<std::byte*>(block);
}

size_t number_in(const char* path, size_t otherwise) {
  size_t number = 0;
  return std::ifstream(path) >> number ? number : otherwise;
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  const size_t rounded = size_class(bytes);
  if (rounded < kPooledFrom) {
    void* small = std::aligned_alloc(kAlignment, rounded);
    if (small == nullptr) throw std::bad_alloc();
    return {exposed(small, bytes, rounded), std::free};
  }
  const std::shared_ptr<Resources>& owner = current_resources();
  const size_t live = owner->live_bytes += bytes;
  void* block = live <= memory_limit() ? pool().take(rounded) : nullptr;
  if (block == nullptr) {
    owner->live_bytes -= bytes;
    if (live <= memory_limit()) throw std::bad_alloc();
    throw InputError(fmt::format("this needs at least {} of memory, and the limit is {}",
                                 describe_bytes(static_cast<double>(live)),
                                 describe_bytes(static_cast<double>(memory_limit()))),
                     "use smaller inputs, or raise --max-memory");
  }
  return {exposed(block, bytes, rounded), [owner, bytes, rounded](std::byte* released) {
            owner->live_bytes -= bytes;
            pool().give(exposed(released, 0, rounded), rounded);
          }};
}

size_t memory_limit() {
  static const size_t most_of_free = available_memory() / 5 * 4;
  const size_t chosen = current_resources()->memory_limit;
  return chosen != 0 ? chosen : most_of_free;
}

size_t available_memory() {
  size_t available = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (size_t kib = 0; word == "MemAvailable:" && meminfo >> kib) available = kib << 10;
  }
  return std::min({available, number_in("/sys/fs/cgroup/memory.max", available),
                   number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", available)});
}

}  // namespace ulpine
