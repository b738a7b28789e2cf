#include "process/spares.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace ulpine {
namespace {

// Each may hold a framework, of half a gigabyte.
constexpr size_t kMostSpares = 4;

}  // namespace

std::string spare_key(std::span<const std::string> command, const WorkerLimits& limits) {
  return fmt::format("{} {} {} {}", command, limits.timeout_seconds, limits.memory_bytes,
                     limits.threads);
}

std::shared_ptr<void> Spares::take(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(kept_, key, &Spare::key);
  if (found == kept_.end()) return nullptr;
  std::shared_ptr<void> process = std::move(found->process);
  kept_.erase(found);
  return process;
}

void Spares::offer(std::string key, std::shared_ptr<void> process) {
  const std::scoped_lock lock(mutex_);
  offered_.push_back({std::move(key), std::move(process)});
}

void Spares::settle(bool keep) {
  const std::scoped_lock lock(mutex_);
  if (keep) std::ranges::move(offered_, std::back_inserter(kept_));
  offered_.clear();
  while (kept_.size() > kMostSpares) kept_.erase(kept_.begin());
}

void Spares::end_all() {
  const std::scoped_lock lock(mutex_);
  offered_.clear();
  kept_.clear();
}

}  // namespace ulpine
