#include "cli/console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "api/common/reply.h"
#include "base/error.h"
#include "views/printable.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

constexpr std::string_view kWipeLine = "\r\x1b[K";

int stdout_error = 0;
std::atomic<bool> progress_shown = false;
std::mutex transcript_mutex;
std::optional<Transcript> transcript;

// False if there is no transcript to add to.
bool transcribe(const std::function<void(Transcript&)>& add) {
  const std::scoped_lock lock(transcript_mutex);
  if (transcript) add(*transcript);
  return transcript.has_value();
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

Style style_of(int descriptor) { return {is_terminal(descriptor) && variable("NO_COLOR").empty()}; }

}  // namespace

void hold_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // so writing still fails
  }
}

void print(std::string_view text) {
  if (transcribe([&](Transcript& said) { said.printed += text; })) return;
  if (progress_shown.exchange(false)) print_aside("");
  if (stdout_error != 0) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    stdout_error = errno;
  }
}

void require_all_printed() {
  if (stdout_error == 0) return;
  refuse("cannot write to stdout: {}", std::generic_category().message(stdout_error));
}

Style stdout_style() { return style_of(STDOUT_FILENO); }

void print_aside(std::string_view lines) {
  // One call, so that the lines of different threads do not mix.
  const std::string text = fmt::format("{}{}", is_terminal(STDERR_FILENO) ? kWipeLine : "", lines);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_refusal(const Refusal& refusal) {
  if (transcribe([&](Transcript& said) { said.refusals.push_back(refusal); })) return;
  print_aside(refusal_text(refusal, style_of(STDERR_FILENO)));
}

void print_warning(std::string_view message) {
  if (transcribe([&](Transcript& said) { said.warnings.push_back(printable(message)); })) return;
  print_aside(fmt::format("{} {}\n", style_of(STDERR_FILENO).paint("warning:", Colour::yellow),
                          printable(message)));
}

void show_progress(std::string_view text) {
  static const bool visible = is_terminal(STDERR_FILENO);
  if (!visible) return;
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 8;
  print_aside(shortened(printable(text), (known ? size.ws_col : 80) - 4));
  progress_shown = true;
}

Transcript transcript_of(const std::function<void()>& work) {
  const auto replace = [](std::optional<Transcript> next) {
    const std::scoped_lock lock(transcript_mutex);
    return std::exchange(transcript, std::move(next)).value_or(Transcript());
  };
  replace(Transcript());
  try {
    work();
  } catch (const std::exception& error) {
    print_refusal(refusal_of(error));
  }
  return replace({});
}

}  // namespace ulpine
