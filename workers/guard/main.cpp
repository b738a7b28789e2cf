// ulpine-guard FOLDER PROGRAM [ARGUMENT...]
//
// Stands between ulpine and a backend, so that there is someone to tidy up however ulpine ends.
// It makes FOLDER and runs PROGRAM when told to. When the lifeline closes, it kills every
// descendant and removes FOLDER.

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "process/descriptors.h"
#include "process/process_tree.h"

namespace ulpine {
namespace {

using enum GuardNotice::Kind;

void tell(GuardNotice notice) { send(kLifeline, &notice, sizeof notice, MSG_NOSIGNAL); }

// If memory runs out between two of ulpine's measurements, the kernel should pick the backend.
void volunteer_for_oom_kill() {
  const Descriptor file(open("/proc/self/oom_score_adj", O_WRONLY));
  [[maybe_unused]] const ssize_t written = write(file.get(), "1000", 4);
}

pid_t start(char** command) {
  const pid_t child = fork();
  if (child < 0) tell({no_program, errno});
  if (child != 0) return child;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  volunteer_for_oom_kill();
  execv(command[0], command);
  tell({no_program, errno});
  _exit(127);
}

// Orphans come to this process, so none is left once it has no children. `program` must not have
// been reaped, or its number could be another's. Returns its wait status.
int end_all(pid_t program) {
  int status = 0;
  kill(-program, SIGKILL);
  kill(program, SIGKILL);
  waitpid(program, &status, 0);
  ProcessTree tree(getpid());
  for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (ended > 0) continue;
    for (const Descendant& left : tree.descendants()) kill(left.pid, SIGKILL);
    poll(nullptr, 0, 1);
  }
  return status;
}

// Reaps ended orphans on the way, but leaves `program` for end_all.
bool has_ended(pid_t program) {
  for (;;) {
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) {
      return false;
    }
    if (child.si_pid == program) return true;
    waitpid(child.si_pid, nullptr, 0);
  }
}

void supervise(int signals, char** command) {
  pid_t program = -1;
  std::array<pollfd, 2> watched{{{kLifeline, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) >= 0 || errno == EINTR) {
    if (watched[0].revents != 0) {
      char go = 0;
      if (read(kLifeline, &go, 1) != 1) break;
      program = start(command);
      if (kMessages != signals) close(kMessages);  // a command has no such descriptor
    }
    if (watched[1].revents != 0) {
      signalfd_siginfo signal{};
      if (read(signals, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGCHLD) break;
      if (has_ended(program)) tell({ended, end_all(std::exchange(program, -1))});
    }
  }
  if (program > 0) end_all(program);
}

int guard(const char* folder, char** command) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&handled, number);
  sigprocmask(SIG_BLOCK, &handled, nullptr);
  const int signals = signalfd(-1, &handled, SFD_CLOEXEC);
  // Out of ulpine's process group, which may be killed as one. A session of its own would also
  // get its own share of the processor, and so escape `nice`.
  setpgid(0, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (mkdir(folder, S_IRWXU) != 0) {
    tell({no_folder, errno});
    return 1;
  }
  // Shows that the folder is in use, to a run that removes stale drafts.
  const Descriptor lock(open(folder, O_RDONLY | O_CLOEXEC));
  flock(lock.get(), LOCK_SH | LOCK_NB);
  tell({ready, 0});
  supervise(signals, command);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  return 0;
}

}  // namespace
}  // namespace ulpine

int main(int argc, char** argv) {
  if (argc < 3 || fcntl(ulpine::kLifeline, F_SETFD, FD_CLOEXEC) != 0) return 2;
  return ulpine::guard(argv[1], argv + 2);
}
