#pragma once

namespace ulpine {

// From now on a signal that ends the process first removes its drafts, and a closed pipe or a file
// that grows past `ulimit -f` makes the write fail.
void watch_signals();

// From now on Ctrl-C and SIGTERM only set a flag. A second one ends the process at once.
void catch_interrupts();
bool catches_interrupts();
bool was_interrupted();

}  // namespace ulpine
