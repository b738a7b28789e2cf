#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "process/worker_limits.h"

namespace ulpine {

// Equal for processes that can stand for each other.
std::string spare_key(std::span<const std::string> command, const WorkerLimits& limits);

// Workers and tracers that one request of `ulpine serve` leaves to the next, as a framework takes
// seconds to import. Any thread may use it.
class Spares {
 public:
  // Null if there is none.
  std::shared_ptr<void> take(const std::string& key);
  // It can be taken once settle() has kept it.
  void offer(std::string key, std::shared_ptr<void> process);
  // Keeps or ends those that were offered since the last call.
  void settle(bool keep);
  void end_all();

 private:
  struct Spare {
    std::string key;
    std::shared_ptr<void> process;
  };

  std::mutex mutex_;
  std::vector<Spare> offered_;
  std::vector<Spare> kept_;  // the oldest first
};

}  // namespace ulpine
