#include "target.h"
#include "tools/scan/commands.h"

void ulpine::fuzz(std::string_view bytes) {
  for (const scan::CompileCommand& command : scan::parse_compile_commands(bytes)) {
    require(!command.file.empty() && !command.words.empty(), "an entry has a file and a program");
  }
}
