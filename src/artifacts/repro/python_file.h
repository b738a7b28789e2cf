#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ulpine::repro {

// One Python file, put together from the modules in templates/ and from generated source. It keeps
// only what its last statement needs, and only one branch of each `if` on a name of switches.py.
// Source must have ruff's layout: in column 0 are only the first and last lines of a statement.
class PythonFile {
 public:
  void add_templates(std::initializer_list<std::string_view> names);
  // A definition replaces any earlier one of its name, in its place.
  void add_source(std::string_view source);
  // NAME = VALUE, with the comments that a template gave it.
  void define(std::string_view name, std::string_view value);
  // The templates call `plain` where they would have called `helper`.
  void replace_calls(std::string_view helper, std::string_view plain);
  // Switches are off unless set.
  void set(std::string_view name, bool on);

  // With `if_missing`, that block handles the ImportError of a package.
  std::string text(std::string_view if_missing = {}) const;

 private:
  struct Statement {
    std::string name;  // empty for one that is always kept
    std::string comments;
    std::string code;
    bool is_import = false;
    bool from_template = false;
  };

  void parse(std::string_view source, bool from_template);
  void add(Statement statement);
  std::vector<Statement> needed_statements() const;

  std::vector<Statement> statements_;
  std::set<std::string, std::less<>> switched_on_;
};

}  // namespace ulpine::repro
