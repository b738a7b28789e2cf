#include "artifacts/repro/python_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "artifacts/repro/templates.h"
#include "emit/python.h"

namespace ulpine::repro {
namespace {

using emitter::leading_word;
using emitter::Words;
using Lines = std::vector<std::string_view>;

constexpr size_t kIndent = 4;

std::string_view module_of(std::string_view import) {
  return leading_word(import.substr(import.find(' ') + 1));
}

bool is_package(std::string_view module) {
  constexpr auto kPackages = std::to_array<std::string_view>(
      {"iree", "jax", "ml_dtypes", "numpy", "onnx", "onnxruntime", "openvino", "paddle",
       "tensorflow", "torch", "tvm", "tvm_ffi"});
  return std::ranges::count(kPackages, module) != 0;
}

// Packages read these as they are imported.
bool precedes_packages(std::string_view code) {
  return code.starts_with("os.environ") || code.starts_with("sys.modules");
}

std::string_view name_defined_by(std::string_view line) {
  const std::string_view word = leading_word(line);
  const std::string_view rest = line.substr(word.size());
  if (word == "def" || word == "class") return leading_word(rest.substr(1));
  if (word == "import" || word == "from") return leading_word(line.substr(line.rfind(' ') + 1));
  return rest.starts_with(" = ") || rest.starts_with(": ") ? word : "";
}

// The names that `code` looks up, outside comments and plain strings.
void collect_uses(std::string_view code, Words& names) {
  while (!code.empty()) {
    const size_t open = std::min(code.find_first_of("\"#"), code.size());
    emitter::collect_names(code.substr(0, open), names);
    if (open == code.size()) return;
    std::string_view closer = code[open] == '#' ? "\n" : "\"";
    if (code.substr(open).starts_with(R"(""")")) closer = R"(""")";
    size_t end = open + closer.size();
    while (end < code.size() && !code.substr(end).starts_with(closer)) {
      end += code[end] == '\\' && closer != "\n" ? 2 : 1;
    }
    if (open > 0 && code.substr(open - 1).starts_with("f\"")) {
      emitter::collect_names(code.substr(open, end - open), names);
    }
    code.remove_prefix(std::min(end + closer.size(), code.size()));
  }
}

size_t indent_of(std::string_view line) { return line.find_first_not_of(' '); }

// Where the block under lines[head] ends, without its last blank lines.
size_t end_of_block(const Lines& lines, size_t head) {
  size_t end = head + 1;
  for (size_t i = end; i < lines.size() && indent_of(lines[i]) > indent_of(lines[head]); ++i) {
    if (!lines[i].empty()) end = i + 1;
  }
  return end;
}

// The NAME of a line "if NAME:", if switches.py has it.
std::string_view switch_in(std::string_view line) {
  line.remove_prefix(std::min(indent_of(line), line.size()));
  if (!line.starts_with("if ")) return {};
  const std::string_view name = leading_word(line.substr(3));
  const bool known = line.substr(3 + name.size()) == ":" &&
                     template_text("switches").find(fmt::format("\n{} =", name)) != line.npos;
  return known ? name : "";
}

std::string resolved(std::string_view code, const Words& switched_on) {
  Lines lines = emitter::split(code.substr(0, code.size() - 1), '\n');
  std::string result;
  for (size_t at = 0; at < lines.size();) {
    const std::string_view name = switch_in(lines[at]);
    if (name.empty()) {
      (result += lines[at++]) += '\n';
      continue;
    }
    const size_t middle = end_of_block(lines, at);
    const bool has_else = middle < lines.size() && lines[middle].ends_with("else:") &&
                          indent_of(lines[middle]) == indent_of(lines[at]);
    const size_t end = has_else ? end_of_block(lines, middle) : middle;
    const bool on = switched_on.contains(name);
    Lines kept;
    for (size_t i = on ? at + 1 : middle + 1; i < (on ? middle : end); ++i) {
      kept.push_back(lines[i].substr(std::min(kIndent, lines[i].size())));
    }
    lines.erase(lines.begin() + static_cast<long>(at), lines.begin() + static_cast<long>(end));
    lines.insert(lines.begin() + static_cast<long>(at), kept.begin(), kept.end());
  }
  return result;
}

}  // namespace

void PythonFile::add_templates(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const std::string_view text = template_text(name);
    parse(text.substr(text.find('\n') + 1), true);  // after the module's docstring
  }
}

void PythonFile::add_source(std::string_view source) { parse(source, false); }

void PythonFile::parse(std::string_view source, bool from_template) {
  Statement open;
  std::string comments;
  std::string decorators;
  size_t blanks = 0;
  for (const std::string_view line : emitter::split(source, '\n')) {
    if (line.empty()) {
      ++blanks;
    } else if (line.find_first_of(" )]}") == 0) {
      open.code += fmt::format("{}{}\n", std::string(std::exchange(blanks, 0), '\n'), line);
    } else if (line.starts_with('#') || line.starts_with('@')) {
      (line.starts_with('#') ? comments : decorators) += fmt::format("{}\n", line);
    } else {
      add(std::move(open));
      open = {std::string(name_defined_by(line)), std::exchange(comments, {}),
              fmt::format("{}{}\n", std::exchange(decorators, {}), line),
              line.starts_with("import ") || line.starts_with("from "), from_template};
      blanks = 0;
    }
  }
  add(std::move(open));
}

void PythonFile::add(Statement statement) {
  if (statement.code.empty()) return;
  if (statement.is_import && !template_text(module_of(statement.code)).empty()) return;
  const auto earlier = std::ranges::find_if(statements_, [&](const Statement& other) {
    if (statement.is_import || statement.name.empty()) return other.code == statement.code;
    return other.name == statement.name;
  });
  if (earlier == statements_.end()) return statements_.push_back(std::move(statement));
  if (statement.comments.empty()) statement.comments = earlier->comments;
  *earlier = std::move(statement);
}

void PythonFile::define(std::string_view name, std::string_view value) {
  add({.name = std::string(name), .code = fmt::format("{} = {}\n", name, value)});
}

void PythonFile::replace_calls(std::string_view helper, std::string_view plain) {
  const std::string call = fmt::format("{}(", helper);
  for (auto& [name, comments, code, is_import, from_template] : statements_) {
    if (!from_template || name == helper) continue;
    for (size_t at = 0; (at = code.find(call, at)) != code.npos; at += plain.size()) {
      code.replace(at, helper.size(), plain);
    }
  }
}

void PythonFile::set(std::string_view name, bool on) {
  if (on) switched_on_.emplace(name);
}

std::vector<PythonFile::Statement> PythonFile::needed_statements() const {
  std::vector<Statement> all = statements_;
  std::vector<bool> kept(all.size());
  Words needed = {""};
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (kept[i] || !needed.contains(all[i].name)) continue;
      kept[i] = grew = true;
      if (all[i].is_import) continue;
      all[i].code = resolved(all[i].code, switched_on_);
      collect_uses(all[i].code, needed);
    }
  }
  std::erase_if(all, [&](const Statement& statement) { return !needed.contains(statement.name); });
  return all;
}

std::string PythonFile::text(std::string_view if_missing) const {
  std::set<std::pair<bool, std::string>> standard;
  std::set<std::pair<bool, std::string>> packages;
  std::string settings;
  std::string body;
  bool after_constant = false;
  for (const auto& [name, comments, code, is_import, from_template] : needed_statements()) {
    if (is_import) {
      (is_package(module_of(code)) ? packages : standard).emplace(code.starts_with("from"), code);
    } else if (precedes_packages(code)) {
      settings += comments + code + "\n";
    } else {
      const bool is_constant = !name.empty() && code.starts_with(name);
      body += fmt::format("{}{}{}", is_constant && after_constant ? "" : "\n\n", comments, code);
      after_constant = is_constant;
    }
  }
  // As in a worker, annotations are never evaluated.
  std::string text = "from __future__ import annotations\n\n";
  for (const auto& import : standard) text += import.second;
  text += fmt::format("\n{}{}", settings, if_missing.empty() ? "" : "try:\n");
  for (const auto& import : packages) text += (if_missing.empty() ? "" : "    ") + import.second;
  if (!if_missing.empty()) text += fmt::format("except ImportError as error:\n{}", if_missing);
  return text + body;
}

}  // namespace ulpine::repro
