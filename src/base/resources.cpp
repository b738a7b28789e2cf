#include "base/resources.h"

#include <algorithm>
#include <exception>
#include <thread>
#include <vector>

namespace ulpine {
namespace {

thread_local std::shared_ptr<Resources> resources_of_thread;

}  // namespace

const std::shared_ptr<Resources>& current_resources() {
  if (!resources_of_thread) resources_of_thread = std::make_shared<Resources>();
  return resources_of_thread;
}

UsingResources::UsingResources(std::shared_ptr<Resources> resources)
    : own_(std::move(resources)), before_(std::exchange(resources_of_thread, own_)) {}

UsingResources::~UsingResources() {
  if (resources_of_thread == own_) resources_of_thread = std::move(before_);
}

void run_concurrently(size_t count, int concurrency, const std::function<void(size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<size_t>(concurrency, count))
      others.emplace_back(std::function<void()>(with_current_resources(work)));
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace ulpine
