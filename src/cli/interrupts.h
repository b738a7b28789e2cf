#pragma once

namespace ulpine {

// From now on Ctrl-C and SIGTERM only set a flag. A second one ends the process at once.
void catch_interrupts();
bool was_interrupted();

}  // namespace ulpine
