#include "process/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "base/drafts.h"
#include "base/error.h"
#include "base/text.h"
#include "base/ulimits.h"
#include "process/failure.h"
#include "process/installation.h"
#include "process/spawn.h"

namespace ulpine {
namespace {

constexpr size_t kKeptOutput = 4096;
constexpr size_t kLongestReply = size_t{16} << 20;
constexpr int kTickMilliseconds = 25;

// Above the numbers that the child gets, so that placing one never overwrites another.
Descriptor own(int number) {
  const Descriptor first(number);
  const int moved = number < 0 ? -1 : fcntl(number, F_DUPFD_CLOEXEC, kLifeline + 1);
  if (moved < 0) refuse("cannot start a backend: {}", std::strerror(errno));
  return Descriptor(moved);
}

// Keeps one end in `ours`, and returns the other.
Descriptor connect(Descriptor& ours, int type) {
  std::array<int, 2> ends{-1, -1};
  if (type == 0) {
    [[maybe_unused]] const int result = pipe2(ends.data(), O_CLOEXEC);
  } else {
    socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data());
  }
  Descriptor theirs = own(ends[1]);
  ours = own(ends[0]);
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  return theirs;
}

Descriptor shared_memory(const char* name) {
  constexpr unsigned kCloseOnExec = 1;  // MFD_CLOEXEC, which old C libraries lack
  return own(static_cast<int>(syscall(SYS_memfd_create, name, kCloseOnExec)));
}

std::vector<std::string> environment(std::vector<std::string> entries,
                                     const std::filesystem::path& scratch, int threads) {
  entries.push_back("TMPDIR=" + scratch.string());
  for (const char* name :
       {"ULPINE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
    entries.push_back(fmt::format("{}={}", name, threads));
  }
  const std::vector<std::string> ours = entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(ours, [&](const std::string& set) { return set.starts_with(name); })) {
      entries.emplace_back(*entry);
    }
  }
  // Loading a model copies its weights several times, and faulting in small fresh pages for that
  // takes longer than all else. So glibc is asked for huge pages, and to keep what is freed.
  if (std::getenv("GLIBC_TUNABLES") == nullptr) {
    entries.emplace_back(
        "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:glibc.malloc."
        "trim_threshold=134217728");
  }
  return entries;
}

thread_local std::stop_token stop_waiting;

}  // namespace

std::filesystem::path new_scratch_path() { return new_draft_path(system_temporary_folder()); }

std::string describe_end(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  }
  const int signal = WTERMSIG(wait_status);
  return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
}

std::string after_printing(std::string_view output) {
  output = trim(output);
  const std::string_view line = trim(output.substr(output.rfind('\n') + 1));
  return line.empty() ? "" : fmt::format(", after printing {:?}", line.substr(0, 300));
}

WaitingUntil::WaitingUntil(std::stop_token stop) { stop_waiting = std::move(stop); }

WaitingUntil::~WaitingUntil() { stop_waiting = {}; }

// Under `ulimit -v`, a library that gets no memory or no thread may abort or hang without a word.
class AddressSpace {
 public:
  void measure(ProcessTree& tree) {
    if (limit() == RLIM_INFINITY) return;
    for (const Descendant& process : tree.descendants()) {
      size_t pages = 0;
      std::ifstream(fmt::format("/proc/{}/statm", process.pid)) >> pages;
      largest_ = std::max(largest_, pages * static_cast<size_t>(getpagesize()));
    }
  }

  // The last quarter can go between two measurements, in threads' stacks and heaps.
  void require_room(std::string_view failure) const {
    if (largest_ <= limit() / 4 * 3) return;
    throw UlimitError(fmt::format("{}, probably out of memory: it had {} of address space", failure,
                                  describe_bytes(static_cast<double>(largest_))));
  }

 private:
  static rlim_t limit() {
    static const rlim_t bytes = [] {
      rlimit set{};
      return getrlimit(RLIMIT_AS, &set) == 0 ? set.rlim_cur : RLIM_INFINITY;
    }();
    return bytes;
  }

  size_t largest_ = 0;
};

struct Process::Wait {
  double timeout_seconds;
  Stopwatch clock;
  double measured_at = 0;
  AddressSpace address_space;
};

Process::Process(std::vector<std::string> command, std::filesystem::path scratch,
                 const WorkerLimits& limits, Talks talks, std::vector<std::string> variables)
    : program_(command.front()), scratch_(std::move(scratch)), memory_limit_(limits.memory_bytes) {
  const Descriptor lifeline = connect(lifeline_, SOCK_SEQPACKET);
  const Descriptor printed = connect(printed_, 0);
  Descriptor messages;
  if (talks == Talks::yes) {
    messages = connect(messages_, SOCK_STREAM);
    request_bytes_ = shared_memory("ulpine-request");
    reply_bytes_ = shared_memory("ulpine-reply");
  }
  command.insert(command.begin(), {own_file("bin/ulpine-guard").string(), scratch_.string()});
  guard_ = spawn(std::move(command),
                 {.descriptors = {{printed.get(), STDOUT_FILENO},
                                  {printed.get(), STDERR_FILENO},
                                  {messages.get(), kMessages},
                                  {request_bytes_.get(), kRequestBytes},
                                  {reply_bytes_.get(), kReplyBytes},
                                  {lifeline.get(), kLifeline}},
                  .environment = environment(std::move(variables), scratch_, limits.threads),
                  .resets_signals = true});
  tree_ = ProcessTree(guard_);
}

Process::~Process() {
  lifeline_.reset();
  int status = 0;
  while (waitpid(guard_, &status, 0) < 0 && errno == EINTR) {
  }
  std::error_code ignored;
  if (ready_ && WIFSIGNALED(status)) std::filesystem::remove_all(scratch_, ignored);
}

void Process::start() { send(lifeline_.get(), "g", 1, MSG_NOSIGNAL); }

void Process::stop() {
  for (const Descendant& process : tree_.descendants()) kill(process.pid, SIGKILL);
}

const std::filesystem::path& Process::scratch() {
  while (!ready_) {
    if (status_) refuse("ulpine-guard ended before it started {}", program_);
    pollfd notice{lifeline_.get(), POLLIN, 0};
    if (poll(&notice, 1, -1) > 0) read_notice();
  }
  return scratch_;
}

void Process::read_notice() {
  GuardNotice notice{};
  ssize_t size = recv(lifeline_.get(), &notice, sizeof notice, 0);
  // A guard that leaves our byte unread resets the connection, but its last notice is still there.
  if (size < 0 && errno == ECONNRESET) size = recv(lifeline_.get(), &notice, sizeof notice, 0);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size != sizeof notice) notice = {GuardNotice::Kind::ended, SIGKILL};
  switch (notice.kind) {
    case GuardNotice::Kind::ready: ready_ = true; break;
    case GuardNotice::Kind::ended: status_ = notice.value; break;
    case GuardNotice::Kind::no_folder:
      throw InputError(fmt::format("cannot make a folder in {}: {}",
                                   scratch_.parent_path().string(), std::strerror(notice.value)),
                       "set TMPDIR to a folder that you can write to");
    case GuardNotice::Kind::no_program:
      throw InputError(fmt::format("cannot run {}: {}", program_, std::strerror(notice.value)),
                       "a script needs a first line such as #!/bin/sh that names its interpreter");
  }
}

bool Process::read_output() {
  std::array<char, 65536> block;
  const ssize_t size = read(printed_.get(), block.data(), block.size());
  if (size == 0) printed_.reset();
  if (size <= 0) return false;
  output_.append(block.data(), static_cast<size_t>(size));
  if (output_.size() > kKeptOutput) output_.erase(0, output_.size() - kKeptOutput);
  return true;
}

std::string Process::take_output() {
  // Bounded, as the program may still be printing.
  for (int blocks = 0; blocks < 16 && read_output(); ++blocks) {
  }
  return std::exchange(output_, {});
}

void Process::enforce_limits(Wait& wait) {
  const double now = wait.clock.seconds();
  if (stop_waiting.stop_requested()) throw BackendFailure(Verdict::timeout, "it was stopped");
  if (now > wait.timeout_seconds) {
    wait.address_space.require_room("the backend did not answer");
    throw BackendFailure(Verdict::timeout,
                         fmt::format("no answer within {:g} s", wait.timeout_seconds));
  }
  if ((now - wait.measured_at) * 1000 < kTickMilliseconds) return;
  wait.measured_at = now;
  wait.address_space.measure(tree_);
  struct stat reply{};
  fstat(reply_bytes_.get(), &reply);
  size_t resident = static_cast<size_t>(reply.st_blocks) * 512;
  for (const Descendant& process : tree_.descendants()) resident += process.resident_bytes;
  peak_memory_ = std::max(peak_memory_, resident);
  if (resident > memory_limit_) {
    throw BackendFailure(Verdict::crash,
                         fmt::format("the backend passed its memory limit of {} and was stopped",
                                     describe_bytes(static_cast<double>(memory_limit_))));
  }
}

bool Process::await(Wait& wait, short events) {
  std::array<pollfd, 3> watched{
      {{messages_.get(), events, 0}, {printed_.get(), POLLIN, 0}, {lifeline_.get(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), kTickMilliseconds);
  if (watched[1].revents != 0) read_output();
  // An answer that is waiting counts, however long this process was suspended.
  if (watched[0].revents != 0) return true;
  if (watched[2].revents != 0) {
    read_notice();
  } else {
    enforce_limits(wait);
  }
  return false;
}

int Process::wait(double timeout_seconds) {
  Wait wait{timeout_seconds};
  while (!status_) await(wait, 0);
  if (WIFSIGNALED(*status_))
    wait.address_space.require_room(program_ + " " + describe_end(*status_));
  return *status_;
}

std::string Process::exchange(std::string_view request, double timeout_seconds) {
  Wait wait{timeout_seconds};
  wait.address_space.measure(tree_);
  std::string reply;
  while (!status_) {
    ssize_t size = 0;
    if (!request.empty()) {
      size = send(messages_.get(), request.data(), request.size(), MSG_NOSIGNAL);
      if (size > 0) request.remove_prefix(static_cast<size_t>(size));
    }
    if (!await(wait, request.empty() ? POLLIN : POLLIN | POLLOUT)) continue;
    std::array<char, 65536> block;
    size = recv(messages_.get(), block.data(), block.size(), 0);
    if (size > 0) {
      const std::string_view received(block.data(), static_cast<size_t>(size));
      reply += received;
      if (received.find('\n') != std::string_view::npos || reply.size() > kLongestReply) {
        return reply;
      }
      enforce_limits(wait);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
      messages_.reset();  // the guard will say how it ended
    }
  }
  const std::string end = "the backend " + describe_end(*status_);
  wait.address_space.require_room(end);
  throw BackendFailure(Verdict::crash, end);
}

}  // namespace ulpine
