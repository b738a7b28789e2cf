#include "tools/campaign/job_queue.h"

#include "base/resources.h"

namespace ulpine {

JobQueue::JobQueue(int cores) : free_cores_(cores) {
  const auto task = [this, resources = current_resources()](const std::stop_token& stop) {
    const UsingResources inherited(resources);
    work(stop);
  };
  while (cores > 1 && std::ssize(threads_) < cores) threads_.emplace_back(task);
}

JobQueue::~JobQueue() { drop_waiting(); }

void JobQueue::push(Job job) {
  const std::scoped_lock lock(mutex_);
  results_.push_back(waiting_.emplace_back(std::move(job)).get_future());
  changed_.notify_one();
}

std::vector<Attempt> JobQueue::pop() {
  if (threads_.empty()) {
    waiting_.front()();
    waiting_.pop_front();
  }
  auto result = std::move(results_.front());
  results_.pop_front();
  return result.get();
}

void JobQueue::drop_waiting() {
  const std::scoped_lock lock(mutex_);
  for (; !waiting_.empty(); waiting_.pop_back()) results_.pop_back();
}

std::shared_ptr<void> JobQueue::lend(int cores) {
  add_free_cores(-cores);
  return {nullptr, [this, cores](void*) { add_free_cores(cores); }};
}

void JobQueue::add_free_cores(int count) {
  const std::scoped_lock lock(mutex_);
  free_cores_ += count;
  changed_.notify_all();
}

void JobQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty() && free_cores_ > 0; })) {
    Task task = std::move(waiting_.front());
    waiting_.pop_front();
    --free_cores_;
    lock.unlock();
    task();
    lock.lock();
    ++free_cores_;
  }
}

}  // namespace ulpine
