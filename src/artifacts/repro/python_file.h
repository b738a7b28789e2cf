#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "emit/statement.h"

namespace ulpine::repro {

// One Python file, put together from templates, a worker's statements and generated code. It keeps
// only what its last statement needs, and one branch of each `if` on a name of switches.py.
// A definition replaces any earlier one of its name, in its place.
class PythonFile {
 public:
  // The modules that src/artifacts/CMakeLists.txt embeds.
  void add_templates(std::initializer_list<std::string_view> names);
  void add(emitter::Statement statement) { statements_.push_back(std::move(statement)); }
  // A generated function or class.
  void add_block(std::string_view name, std::string_view code);
  // NAME = VALUE, with the comments that a template gave it.
  void define(std::string_view name, std::string_view value);
  // Switches are off unless set.
  void set(std::string_view name, bool on);

  // With `if_missing`, that block handles the ImportError of a package.
  std::string text(std::string_view if_missing = {}) const;

 private:
  std::vector<emitter::Statement> chosen_statements() const;

  std::vector<emitter::Statement> statements_;
  emitter::Words switched_on_;
};

}  // namespace ulpine::repro
