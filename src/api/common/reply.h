#pragma once

#include <exception>
#include <functional>
#include <string_view>

#include "api/common/exit_status.h"
#include "views/page/page.h"
#include "views/report.h"

// Each verb is a perform(REQUEST, hooks), which writes the folders that the request names and gives
// a Reply. It never prints or exits, and throws InputError for a bad request.
namespace ulpine {

// How a verb keeps in touch with its caller while it works. They are called from any thread.
struct Hooks {
  // Takes the place of the last one.
  std::function<void(std::string_view)> progress = [](std::string_view) {};
  // Of what may happen again. Other warnings are given once, through base/warnings.h.
  std::function<void(std::string_view)> warning = [](std::string_view) {};
  // One of several models was refused, and the others go on.
  std::function<void(const Refusal&)> refused = [](const Refusal&) {};
  // The verb has work to lose from now on, and asks `interrupted` so as to end in order.
  std::function<void()> catch_interrupts = [] {};
  std::function<bool()> interrupted = [] { return false; };
};

template <typename VerbReport>
struct Reply {
  VerbReport report;  // views/ makes its text, its document and its page
  ExitStatus status = kAllOk;
  PageExtras extras;  // if the request is `illustrated`
  // From writing files, which must not cost the result. The caller shows that, and then throws.
  std::exception_ptr failure;
};

Refusal refusal_of(const std::exception& error);

}  // namespace ulpine
