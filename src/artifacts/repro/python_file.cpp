#include "artifacts/repro/python_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace ulpine::repro {
namespace {

using emitter::Statement;

constexpr emitter::EmbeddedStatement kTemplates[] = {
#include "templates.inc"
};

Statement generated_statement(Statement::Kind kind, std::string_view name, std::string code) {
  Statement statement{.kind = kind, .name = std::string(name), .code = std::move(code)};
  if (!statement.code.ends_with('\n')) statement.code += '\n';
  emitter::collect_names(statement.code, statement.needs);
  return statement;
}

}  // namespace

void PythonFile::add_templates(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (Statement& statement : emitter::statements_of(name, kTemplates)) add(std::move(statement));
  }
}

void PythonFile::add_block(std::string_view name, std::string_view code) {
  add(generated_statement(Statement::Kind::block, name, std::string(code)));
}

void PythonFile::define(std::string_view name, std::string_view value) {
  add(generated_statement(Statement::Kind::constant, name, fmt::format("{} = {}", name, value)));
}

void PythonFile::set(std::string_view name, bool on) {
  if (on) switched_on_.emplace(name);
}

std::vector<Statement> PythonFile::chosen_statements() const {
  const auto holds = [&](const auto& setting) {
    return switched_on_.contains(setting.first) == setting.second;
  };
  std::vector<Statement> chosen;
  for (Statement statement : statements_) {
    if (!std::ranges::all_of(statement.when, holds)) continue;
    const auto earlier = std::ranges::find_if(chosen, [&](const Statement& other) {
      if (statement.is_import() || statement.name.empty()) return other.code == statement.code;
      return other.name == statement.name;
    });
    if (earlier == chosen.end()) {
      chosen.push_back(std::move(statement));
    } else {
      if (statement.comments.empty()) statement.comments = earlier->comments;
      *earlier = std::move(statement);
    }
  }
  return chosen;
}

std::string PythonFile::text(std::string_view if_missing) const {
  using Kind = Statement::Kind;
  std::set<std::pair<bool, std::string>> standard;
  std::set<std::pair<bool, std::string>> packages;
  std::string preparations;
  std::string body;
  bool after_constant = false;
  const std::vector<Statement> chosen = chosen_statements();
  for (const Statement* statement : emitter::needed_statements(chosen)) {
    const auto& [kind, name, comments, code, needs, when] = *statement;
    if (statement->is_import()) {
      (kind == Kind::package_import ? packages : standard).emplace(code.starts_with("from"), code);
    } else if (kind == Kind::preparation) {
      preparations += comments + code + "\n";
    } else {
      const bool is_constant = kind == Kind::constant;
      body += fmt::format("{}{}{}", is_constant && after_constant ? "" : "\n\n", comments, code);
      after_constant = is_constant;
    }
  }
  // As in a worker, annotations are never evaluated.
  std::string text = "from __future__ import annotations\n\n";
  for (const auto& import : standard) text += import.second;
  text += fmt::format("\n{}{}", preparations, if_missing.empty() ? "" : "try:\n");
  for (const auto& import : packages) text += (if_missing.empty() ? "" : "    ") + import.second;
  if (!if_missing.empty()) text += fmt::format("except ImportError as error:\n{}", if_missing);
  return text + body;
}

}  // namespace ulpine::repro
