#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "process/descriptors.h"
#include "process/process_tree.h"
#include "process/worker_limits.h"

namespace ulpine {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A path for Process to make its folder at.
std::filesystem::path new_scratch_path();

// "was killed by signal 11 (Segmentation fault)", "exited with status 1"
std::string describe_end(int wait_status);

// `, after printing "its last line"`, or nothing.
std::string after_printing(std::string_view output);

// While this lives, a request to stop ends its thread's wait for any program, as a timeout would.
class WaitingUntil {
 public:
  explicit WaitingUntil(std::stop_token stop);
  WaitingUntil(const WaitingUntil&) = delete;
  WaitingUntil& operator=(const WaitingUntil&) = delete;
  ~WaitingUntil();
};

// A program under ulpine-guard, with a private folder. Both go when this does, or when ulpine does.
// Calls that wait throw BackendFailure when the program passes a limit, and InputError when it
// cannot be executed.
class Process {
 public:
  enum class Talks : bool { no, yes };

  // The program does not run until start(). `variables` are NAME=VALUE, for its environment.
  Process(std::vector<std::string> command, std::filesystem::path scratch,
          const WorkerLimits& limits, Talks talks, std::vector<std::string> variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void start();
  // Kills the program. Its folder stays.
  void stop();
  // Waits until the folder exists.
  const std::filesystem::path& scratch();

  // Sends a line and returns the line that answers it.
  std::string exchange(std::string_view request, double timeout_seconds);
  // Returns the wait status.
  int wait(double timeout_seconds);

  int request_bytes() const { return request_bytes_.get(); }
  int reply_bytes() const { return reply_bytes_.get(); }

  // The end of what it has printed since the last call.
  std::string take_output();

  // The program, and what it has started.
  std::vector<Descendant> descendants() { return tree_.descendants(); }
  // The most memory that they were seen to hold together since the last call, at intervals.
  size_t take_peak_memory() { return std::exchange(peak_memory_, 0); }

 private:
  struct Wait;
  // Returns whether `events` came on the message socket.
  bool await(Wait& wait, short events);
  void read_notice();
  bool read_output();
  void enforce_limits(Wait& wait);

  std::string program_;
  std::filesystem::path scratch_;
  size_t memory_limit_;
  size_t peak_memory_ = 0;
  Descriptor lifeline_;
  Descriptor printed_;
  Descriptor messages_;
  Descriptor request_bytes_;
  Descriptor reply_bytes_;
  pid_t guard_ = 0;
  ProcessTree tree_{0};
  bool ready_ = false;
  std::optional<int> status_;
  std::string output_;
};

}  // namespace ulpine
