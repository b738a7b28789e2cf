#include "tools/campaign/job_queue.h"

#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>

namespace ulpine {
namespace {

std::vector<Attempt> numbered(int64_t number) { return {{.test = {.record = {.number = number}}}}; }

int64_t next_number(JobQueue& queue) { return queue.pop().at(0).test.record.number; }

TEST(JobQueue, RunsAheadAndAnswersInOrder) {
  std::latch second_ran(1);
  JobQueue queue(2);
  queue.push([&] {
    second_ran.wait();
    return numbered(0);
  });
  queue.push([&] {
    second_ran.count_down();
    return numbered(1);
  });
  queue.push([]() -> std::vector<Attempt> { throw std::runtime_error("the third"); });
  EXPECT_EQ(next_number(queue), 0);
  EXPECT_EQ(next_number(queue), 1);
  EXPECT_THROW(queue.pop(), std::runtime_error);
}

TEST(JobQueue, BeginsNothingOnLentCores) {
  JobQueue queue(2);
  std::shared_ptr<void> loan = queue.lend(2);
  queue.push([] { return numbered(0); });
  queue.drop_waiting();
  EXPECT_EQ(queue.size(), 0U);
  queue.push([] { return numbered(1); });
  loan.reset();
  EXPECT_EQ(next_number(queue), 1);
}

}  // namespace
}  // namespace ulpine
