#pragma once

#include <memory>
#include <span>
#include <string>

#include "process/worker_limits.h"

// Workers and tracers that one request of `ulpine serve` leaves to the next, as a framework takes
// seconds to import. In any other verb there are none. Any thread may call these.
namespace ulpine {

// Equal for processes that can stand for each other.
std::string spare_key(std::span<const std::string> command, const WorkerLimits& limits);

// Null if there is none.
std::shared_ptr<void> take_spare(const std::string& key);
// It can be taken once settle_spares() has kept it.
void offer_spare(std::string key, std::shared_ptr<void> spare);

// From now on, offers are taken up.
void collect_spares();
// Keeps or ends those that were offered since the last call.
void settle_spares(bool keep);
void end_spares();

}  // namespace ulpine
