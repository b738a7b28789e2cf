#include "emit/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "emit/files.h"

namespace ulpine::emitter {
namespace {

// Calls visit(key, row) for each key of each line "KEY,KEY CONDITION... = CODE".
void read_rows(std::string_view file, const std::function<void(std::string_view, Row)>& visit) {
  for (const std::string_view line : dialect_file(file)) {
    if (line.empty() || line.starts_with('#')) continue;
    const size_t middle = line.find(" = ");
    const std::vector<std::string_view> head = words_of(line.substr(0, middle));
    const Row row{{head.begin() + 1, head.end()}, trim(line.substr(middle + 3))};
    for (const std::string_view key : split_on(head.front(), ',')) visit(key, row);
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

Table read_table(std::string_view name) {
  Table table{.name = name};
  read_rows(fmt::format("{}.txt", name), [&](std::string_view key, Row row) {
    std::string code(row.code);
    std::ranges::replace(code, '#', '$');
    std::ranges::replace(code, '@', '$');
    collect_names(code, table.names);
    table.rows[key].push_back(std::move(row));
  });
  table.helpers = dialect_helpers("shapes");
  for (Statement& helper : dialect_helpers(fmt::format("{}_helpers", name))) {
    // Both files have some imports.
    if (std::ranges::count(table.helpers, helper.code, &Statement::code) > 0) continue;
    table.helpers.push_back(std::move(helper));
  }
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

}  // namespace ulpine::emitter
