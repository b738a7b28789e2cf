// Runs verbs for the Python package. A request on stdin is words that each end in a zero byte:
// their number, a working directory, and a command line. A reply is a line of JSON with status,
// stdout, warnings, errors (each a message and a hint), and `ends` if it is the last. The server
// ends when its parent does, or nothing reads its replies.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <thread>

#include "base/drafts.h"
#include "base/error.h"
#include "base/json.h"
#include "base/resources.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/interrupts.h"
#include "cli/verb.h"
#include "process/spares.h"
#include "process/wire.h"

namespace ulpine {
namespace {

constexpr int kLongestIdleMilliseconds = 60'000;  // of a spare worker
constexpr int kWatchMilliseconds = 500;
constexpr size_t kMostWords = 1'000'000;

using Words = std::vector<std::string>;

// A child that the caller has forked may hold the stream open, so the parent is watched too.
void end_with_caller(int replies) {
  const pid_t caller = getppid();
  pollfd reader{replies, 0, 0};
  while (poll(&reader, 1, kWatchMilliseconds) <= 0 && getppid() == caller) continue;
  discard_own_drafts();
  std::_Exit(kAllOk);
}

class Requests {
 public:
  Requests(int stream, Spares& spares) : stream_(stream), spares_(spares) {}

  // The folder, then the arguments. Nothing once the stream has ended.
  std::optional<Words> next() {
    const std::optional<std::string> head = word();
    if (!head) return {};
    const size_t count = to_number<size_t>(*head).value_or(0);
    if (count < 2 || count > kMostWords) refuse("stdin holds no request of the Python package");
    Words words;
    while (words.size() < count) {
      std::optional<std::string> each = word();
      if (!each) return {};
      words.push_back(std::move(*each));
    }
    return words;
  }

 private:
  std::optional<std::string> word() {
    size_t end = 0;
    while ((end = unread_.find('\0')) == std::string::npos) {
      pollfd stream{stream_, POLLIN, 0};
      if (poll(&stream, 1, kLongestIdleMilliseconds) == 0) spares_.end_all();
      std::array<char, 65536> block;
      const ssize_t size = read(stream_, block.data(), block.size());
      if (size == 0 || (size < 0 && errno != EINTR)) return {};
      if (size > 0) unread_.append(block.data(), static_cast<size_t>(size));
    }
    std::string first = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    return first;
  }

  int stream_;
  Spares& spares_;
  std::string unread_;
};

nlohmann::json answer(Words words, Spares& spares) {
  ExitStatus status = kBadInput;
  const Transcript said = transcript_of([&] {
    if (chdir(words.front().c_str()) != 0) refuse_file("enter", words.front(), errno);
    if (words[1] == "serve") refuse("serve cannot be served");
    status = run_command_line({words.begin() + 1, words.end()});
  });
  // What was miscompiled may have damaged its worker's memory.
  spares.settle(status == kAllOk || status == kNotJudged);
  nlohmann::json errors = nlohmann::json::array();
  for (const Refusal& refusal : said.refusals)
    errors.push_back({{"message", refusal.message}, {"hint", refusal.hint}});
  // A verb that catches interrupts may leave an abandoned search behind.
  return {{"status", status},
          {"stdout", said.printed},
          {"warnings", said.warnings},
          {"errors", errors},
          {"ends", catches_interrupts()}};
}

void send(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(stream, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) refuse_file("write to", "stdout", errno);
    if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
  }
}

ExitStatus serve() {
  const auto spares = std::make_shared<Spares>();
  const UsingResources with_spares(
      std::make_shared<Resources>(current_resources()->warnings, spares));
  Requests requests(STDIN_FILENO, *spares);
  // So that nothing which a library prints can pass for a reply.
  const int replies = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::thread(end_with_caller, replies).detach();
  remove_stale_drafts("/dev/shm");  // the tensors of a caller that was killed
  while (!catches_interrupts()) {
    std::optional<Words> words = requests.next();
    if (!words) break;
    send(replies, to_line(answer(std::move(*words), *spares)));
  }
  spares->end_all();
  return kAllOk;
}

}  // namespace

Verb serve_verb() {
  return {
      "serve", "Runs verbs for the Python package, which starts it", "  ulpine serve", {}, serve};
}

}  // namespace ulpine
