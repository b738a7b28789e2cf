#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tools/campaign/attempt.h"

namespace ulpine {

// Runs tests on threads of its own, and hands them back in order. For one caller. With one core it
// has no thread, and pop() does the work.
class JobQueue {
 public:
  using Job = std::function<std::vector<Attempt>()>;

  explicit JobQueue(int cores);
  // Waits for the jobs that have begun.
  ~JobQueue();

  void push(Job job);
  // Waits for the oldest job, and throws what that threw.
  std::vector<Attempt> pop();
  size_t size() const { return results_.size(); }
  // Forgets those that have not begun.
  void drop_waiting();

  // Until the result is dropped, no job begins on so many of the cores.
  [[nodiscard]] std::shared_ptr<void> lend(int cores);

 private:
  using Task = std::packaged_task<std::vector<Attempt>()>;

  void work(const std::stop_token& stop);
  void add_free_cores(int count);

  std::deque<std::future<std::vector<Attempt>>> results_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Task> waiting_;
  int free_cores_;
  std::vector<std::jthread> threads_;
};

}  // namespace ulpine
