#include "target.h"
#include "tools/scan/commands.h"

void ulpine::fuzz(std::string_view bytes) {
  size_t letters = 0;
  for (const scan::CompileCommand& command : scan::parse_bazel_log(bytes)) {
    for (const std::string& word : command.words) letters += word.size();
  }
  require(letters <= bytes.size(), "nothing is read twice");
}
