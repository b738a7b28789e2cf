#pragma once

#include <string_view>

#include "report/layout.h"
#include "report/report.h"

namespace ulpine {

// Throws InputError if stdout does not take it.
void print(std::string_view text);
Style stdout_style();

// These go to stderr.
void print_refusal(const Refusal& refusal);
void print_warning(std::string_view message);

// One line on stderr, if that is a terminal, rewritten in place and wiped at the end.
class Progress {
 public:
  Progress();
  ~Progress();

  // From any thread.
  void show(std::string_view text);

 private:
  bool visible_;
};

}  // namespace ulpine
