#include "cli/last_words.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>

#include "base/drafts.h"
#include "cli/verb.h"

namespace ulpine {
namespace {

// Allocates nothing, as there may be no memory left. One call, so that no other thread cuts in.
void say(const std::array<std::string_view, 4>& parts) {
  std::array<iovec, 4> pieces{};
  for (size_t i = 0; i < parts.size(); ++i) {
    pieces[i] = {const_cast<char*>(parts[i].data()), parts[i].size()};
  }
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

bool is_limited(auto resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool memory_is_limited() { return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA); }

void say_error(std::string_view cause) {
  static std::atomic<bool> said = false;
  if (said.exchange(true)) {
    sleep(1);  // lets the thread that came first finish its words, and end the process
    return;
  }
  say({"error: ulpine cannot go on: ", cause, "\nhint: ",
       is_limited(RLIMIT_AS)     ? "raise `ulimit -v`, or use fewer --jobs\n"
       : is_limited(RLIMIT_DATA) ? "raise `ulimit -d`, or use fewer --jobs\n"
                                 : "unless a `ulimit` caused this, please report it as a bug\n"});
}

[[noreturn]] void on_terminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    give_up(error.what());
  } catch (...) {
    give_up("a library threw an exception");
  }
  give_up("out of memory, or a library failed");
}

void on_crash(int) {
  say_error("it crashed, probably as it was out of memory");
  _exit(kBadInput);
}

// Not every library checks what malloc() returns, and a stack that cannot grow gives no warning.
void catch_crashes() {
  static std::array<char, size_t{64} << 10> room;
  const stack_t stack{.ss_sp = room.data(), .ss_size = room.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGABRT}) sigaction(signal, &action, nullptr);
}

void prepare() {
  std::set_terminate(on_terminate);
  if (memory_is_limited()) catch_crashes();
}

// Runs before the constructors of the shared libraries, which allocate too.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kAtStart)() = prepare;

}  // namespace

void give_up(std::string_view cause) noexcept {
  say_error(cause);
  discard_own_drafts();
  std::_Exit(kBadInput);
}

}  // namespace ulpine

// Takes the place of the C library's. ulpine never calls it; OpenBLAS does when it gets no memory.
extern "C" void exit(int) noexcept { ulpine::give_up("a library ended the process"); }
