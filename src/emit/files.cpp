#include "emit/files.h"

#include <map>

#include "emit/python.h"

namespace ulpine::emitter {

std::vector<std::string_view> dialect_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files = {
#include "dialects.inc"
  };
  return split_on(files.at(name), '\n');
}

std::vector<Statement> dialect_helpers(std::string_view module) {
  static constexpr EmbeddedStatement kHelpers[] = {
#include "base/text.h"
#include "dialect_helpers.inc"
  };
  return statements_of(module, kHelpers);
}

}  // namespace ulpine::emitter
