#include "emit/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "emit/files.h"

namespace ulpine::emitter {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// Calls visit(key, row) for each key of each line "KEY,KEY CONDITION... = CODE".
void read_rows(std::string_view file, const std::function<void(std::string_view, Row)>& visit) {
  for (const std::string_view line : dialect_file(file)) {
    if (line.empty() || line.starts_with('#')) continue;
    const size_t middle = line.find(" = ");
    const std::vector<std::string_view> head = words_of(line.substr(0, middle));
    const Row row{{head.begin() + 1, head.end()}, trim(line.substr(middle + 3))};
    for (const std::string_view key : split(head.front(), ',')) visit(key, row);
  }
}

Signature read_signature(const Row& row) {
  Signature signature;
  for (const std::string_view condition : row.conditions) {
    signature.below_opset = std::stoll(std::string(condition.substr(condition.find('<') + 1)));
  }
  bool in_results = false;
  for (const std::string_view word : words_of(row.code)) {
    if (word == "->") {
      in_results = true;
    } else if (in_results) {
      signature.result_types.push_back(word);
    } else if (const size_t sign = word.find('='); sign != word.npos) {
      signature.defaults.emplace(word.substr(0, sign), word.substr(sign + 1));
    } else {
      signature.inputs.push_back(word);
    }
  }
  if (!in_results) signature.result_types = {signature.inputs.front()};
  return signature;
}

// "from a import b, c" becomes two lines, as each name is drawn into the source by itself.
std::vector<std::string> one_import_each(std::string_view file) {
  constexpr std::string_view kImport = " import ";
  std::vector<std::string> lines;
  for (std::string_view line : dialect_file(file)) {
    line = line.substr(0, line.find("  # noqa"));
    const size_t names = line.starts_with("from ") ? line.find(kImport) + kImport.size() : 0;
    for (size_t comma = line.rfind(", "); names > 0 && comma != std::string_view::npos;
         comma = line.rfind(", ")) {
      lines.push_back(fmt::format("{}{}", line.substr(0, names), line.substr(comma + 2)));
      line = line.substr(0, comma);
    }
    lines.emplace_back(line);
  }
  return lines;
}

// Relies on the layout that ruff gives: nothing in column 0 but comments, decorators, the first
// line of a statement and its closing bracket.
void read_definitions(std::string_view file, std::vector<Definition>& definitions) {
  std::string above;
  bool skipping = false;
  for (const std::string& line : one_import_each(file)) {
    const bool continues = line.starts_with(' ') || line.starts_with(')');
    if (!continues) skipping = line.starts_with(R"(""")") || line.starts_with("from shapes ");
    if (skipping) continue;
    const std::string text = fmt::format("{}\n", line);
    if (line.starts_with('#') || line.starts_with('@')) {
      above += text;
    } else if (continues) {
      definitions.back().text += text;
    } else if (!line.empty()) {
      const std::vector<std::string_view> words = words_of(line);
      Definition definition{.text = std::exchange(above, {}) + text,
                            .is_import = words[0] == "import" || words[0] == "from"};
      if (definition.is_import) definition.name = words.back();
      if (words[0] == "def") definition.name = leading_word(words[1]);
      if (words.size() > 1 && words[1] == "=") definition.name = words[0];
      const auto same = [&](const Definition& other) { return other.text == definition.text; };
      if (std::ranges::none_of(definitions, same)) definitions.push_back(std::move(definition));
    }
  }
}

Table read_table(std::string_view name) {
  Table table{.name = name};
  read_rows(fmt::format("{}.txt", name), [&](std::string_view key, Row row) {
    std::string code(row.code);
    std::ranges::replace(code, '#', '$');
    std::ranges::replace(code, '@', '$');
    collect_names(code, table.names);
    table.rows[key].push_back(std::move(row));
  });
  read_definitions("shapes.py", table.definitions);
  read_definitions(fmt::format("{}_helpers.py", name), table.definitions);
  table.names.insert({"math", "model", "values", "STATIC"});
  return table;
}

}  // namespace

const Signature& signature_of(std::string_view op, int64_t opset) {
  static const Signature plain{.inputs = {"x", "y"}, .result_types = {"x"}};
  static const auto listed = [] {
    std::multimap<std::string_view, Signature> signatures;
    read_rows("operators.txt", [&](std::string_view key, const Row& row) {
      signatures.emplace(key, read_signature(row));
    });
    return signatures;
  }();
  for (auto [entry, end] = listed.equal_range(op); entry != end; ++entry) {
    if (opset < entry->second.below_opset) return entry->second;
  }
  return plain;
}

const Table& table_of(Dialect dialect) {
  static const auto tables = [] {
    std::array<Table, kDialects.size()> read;
    std::ranges::transform(kDialects, read.begin(), read_table);
    return read;
  }();
  return tables.at(static_cast<size_t>(dialect));
}

std::string table_entry(const Table& table, std::string_view key) {
  const auto found = table.rows.find(key);
  if (found == table.rows.end()) return {};
  std::string code(found->second.front().code);
  if (const size_t at = code.find("$op"); at != std::string::npos) code.replace(at, 3, key);
  return code;
}

std::string prelude(const Table& table, std::string_view code) {
  Words needed = {""};
  collect_names(code, needed);
  // A definition uses only those above it.
  std::vector<const Definition*> used;
  for (size_t i = table.definitions.size(); i-- > 0;) {
    const Definition& definition = table.definitions[i];
    if (!needed.contains(definition.name)) continue;
    if (!definition.is_import) collect_names(definition.text, needed);
    used.push_back(&definition);
  }
  std::ranges::reverse(used);
  std::string imports;
  std::string helpers;
  for (const Definition* definition : used) {
    if (definition->is_import) {
      imports += definition->text;
    } else {
      helpers += "\n\n" + definition->text;
    }
  }
  return imports + helpers;
}

}  // namespace ulpine::emitter
