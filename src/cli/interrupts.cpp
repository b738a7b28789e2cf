#include "cli/interrupts.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <initializer_list>
#include <thread>

#include "base/drafts.h"
#include "cli/last_words.h"

namespace ulpine {
namespace {

std::atomic<bool> catching = false;
std::atomic<bool> interrupted = false;
std::atomic<int> fatal_signal = 0;
sem_t signalled;

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

// A handler cannot remove folders, so it wakes a thread. If that hangs, a further signal ends all.
void ask_to_end(int signal) {
  fatal_signal = signal;
  handle(signal, SIG_DFL);
  sem_post(&signalled);
}

void end_when_asked() {
  while (sem_wait(&signalled) != 0) continue;
  if (fatal_signal == SIGXCPU) give_up("CPU time limit exceeded");
  discard_own_drafts();
  std::raise(fatal_signal);
}

}  // namespace

void watch_signals() {
  // Unlike SIG_IGN, a handler is not passed on to the programs that this one starts.
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle(signal, [](int) {});
  sem_init(&signalled, 0, 0);
  std::thread(end_when_asked).detach();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) handle(signal, ask_to_end);  // nohup must still work
  }
}

void catch_interrupts() {
  catching = true;
  for (const int signal : {SIGINT, SIGTERM}) {
    handle(signal, [](int number) {
      if (interrupted.exchange(true)) ask_to_end(number);
    });
  }
}

bool catches_interrupts() { return catching; }

bool was_interrupted() { return interrupted; }

}  // namespace ulpine
