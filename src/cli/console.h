#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "views/layout.h"
#include "views/report.h"

namespace ulpine {

// A stream that the caller closed must not lend its number to the next file that is opened.
void hold_standard_streams();

// If stdout does not take the text, the verb goes on, as its files are still wanted.
void print(std::string_view text);
// Throws InputError if stdout has failed.
void require_all_printed();
Style stdout_style();

// These go to stderr.
void print_refusal(const Refusal& refusal);
void print_warning(std::string_view message);
void print_aside(std::string_view lines);
// One line, if stderr is a terminal, which whatever is printed next wipes. From any thread.
void show_progress(std::string_view text);

struct Transcript {
  std::string printed;
  std::vector<std::string> warnings;
  std::vector<Refusal> refusals;
};
// What `work` says on any thread, in place of printing it. What it throws is a refusal.
Transcript transcript_of(const std::function<void()>& work);

}  // namespace ulpine
