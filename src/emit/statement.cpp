#include "emit/statement.h"

#include <utility>

namespace ulpine::emitter {

std::vector<Statement> statements_of(std::string_view module,
                                     std::span<const EmbeddedStatement> embedded) {
  std::vector<Statement> statements;
  for (const EmbeddedStatement& entry : embedded) {
    if (entry.module != module) continue;
    Statement statement{entry.kind, std::string(entry.name), std::string(entry.comments),
                        std::string(entry.code)};
    for (const std::string_view name : words_of(entry.needs)) statement.needs.emplace(name);
    for (const std::string_view word : words_of(entry.when)) {
      const bool off = word.starts_with('!');
      statement.when.emplace(word.substr(off ? 1 : 0), !off);
    }
    statements.push_back(std::move(statement));
  }
  return statements;
}

std::vector<const Statement*> needed_statements(std::span<const Statement> all, Words names) {
  names.emplace();
  std::vector<const Statement*> needed(all.size());
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (needed[i] != nullptr || !names.contains(all[i].name)) continue;
      needed[i] = &all[i];
      names.insert(all[i].needs.begin(), all[i].needs.end());
      grew = true;
    }
  }
  std::erase(needed, nullptr);
  return needed;
}

}  // namespace ulpine::emitter
