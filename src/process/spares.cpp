#include "process/spares.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

namespace ulpine {
namespace {

// Each may hold a framework, of half a gigabyte.
constexpr size_t kMostSpares = 4;

struct Spare {
  std::string key;
  std::shared_ptr<void> process;
};

struct Spares {
  std::mutex mutex;
  bool collecting = false;
  std::vector<Spare> offered;
  std::vector<Spare> kept;  // the oldest first
};

// Never destroyed, as a thread may still be at work when the process ends.
Spares& spares() {
  static auto* const all = new Spares;
  return *all;
}

}  // namespace

std::string spare_key(std::span<const std::string> command, const WorkerLimits& limits) {
  return fmt::format("{} {} {} {}", command, limits.timeout_seconds, limits.memory_bytes,
                     limits.threads);
}

std::shared_ptr<void> take_spare(const std::string& key) {
  const std::scoped_lock lock(spares().mutex);
  std::vector<Spare>& kept = spares().kept;
  const auto found = std::ranges::find(kept, key, &Spare::key);
  if (found == kept.end()) return nullptr;
  std::shared_ptr<void> process = std::move(found->process);
  kept.erase(found);
  return process;
}

void offer_spare(std::string key, std::shared_ptr<void> spare) {
  const std::scoped_lock lock(spares().mutex);
  if (spares().collecting) spares().offered.push_back({std::move(key), std::move(spare)});
}

void collect_spares() {
  const std::scoped_lock lock(spares().mutex);
  spares().collecting = true;
}

void settle_spares(bool keep) {
  const std::scoped_lock lock(spares().mutex);
  std::vector<Spare>& kept = spares().kept;
  if (keep) std::ranges::move(spares().offered, std::back_inserter(kept));
  spares().offered.clear();
  while (kept.size() > kMostSpares) kept.erase(kept.begin());
}

void end_spares() {
  const std::scoped_lock lock(spares().mutex);
  spares().offered.clear();
  spares().kept.clear();
}

}  // namespace ulpine
