#include "cli/console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "views/printable.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

constexpr std::string_view kWipeLine = "\r\x1b[K";

int stdout_error = 0;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

Style style_of(int descriptor) { return {is_terminal(descriptor) && variable("NO_COLOR").empty()}; }

// One call, so that the lines of different threads do not mix.
void print_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_over_progress(std::string_view text) {
  print_error(fmt::format("{}{}", is_terminal(STDERR_FILENO) ? kWipeLine : "", text));
}

}  // namespace

void hold_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // so writing still fails
  }
}

void print(std::string_view text) {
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

void print_refusal(const Refusal& refusal) {
  print_over_progress(refusal_text(refusal, style_of(STDERR_FILENO)));
}

void print_warning(std::string_view message) {
  print_over_progress(fmt::format(
      "{} {}\n", style_of(STDERR_FILENO).paint("warning:", Colour::yellow), printable(message)));
}

Progress::Progress() : visible_(is_terminal(STDERR_FILENO)) {}

Progress::~Progress() {
  if (visible_) print_error(kWipeLine);
}

void Progress::show(std::string_view text) {
  if (!visible_) return;
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 8;
  print_over_progress(shortened(printable(text), (known ? size.ws_col : 80) - 4));
}

}  // namespace ulpine
