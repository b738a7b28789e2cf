#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emit/python.h"

// Generated files are put together from top-level statements of Python. Python itself finds them,
// with workers/ulpine_repro/statements.py: as ulpine is built, or in a worker.
namespace ulpine::emitter {

struct Statement {
  // A preparation, such as setting a variable, comes before packages are imported.
  enum class Kind : uint8_t { standard_import, preparation, package_import, constant, block };

  Kind kind = Kind::block;
  std::string name;  // that it defines; empty for one that is always needed
  std::string comments;
  std::string code;
  Words needs;
  // A statement that depends on switches comes once for each way to set them.
  std::map<std::string, bool> when;

  bool is_import() const { return kind == Kind::standard_import || kind == Kind::package_import; }
};

// An entry of the list that ulpine_embed_python makes.
struct EmbeddedStatement {
  std::string_view module;
  Statement::Kind kind;
  std::string_view name, comments, code;
  std::string_view needs;  // "FOLDER np"
  std::string_view when;   // "RAW_BITS !SEQUENCES"
};

std::vector<Statement> statements_of(std::string_view module,
                                     std::span<const EmbeddedStatement> embedded);

// In their order: those that define `names` or have no name, and all that they need.
std::vector<const Statement*> needed_statements(std::span<const Statement> all, Words names = {});

}  // namespace ulpine::emitter
