#include "tools/bisect/symptom.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <sstream>

namespace ulpine {
namespace {

// Past this, messages go on to list operands and IR, which change with any cut.
constexpr int kTellingLines = 2;
constexpr size_t kTellingBytes = 2000;
constexpr int kTellingWords = 40;

std::string_view beginning_of(std::string_view message) {
  size_t end = 0;
  for (int line = 0; line < kTellingLines && end != std::string_view::npos; ++line) {
    end = message.find('\n', message.find_first_not_of("\n ", end));
  }
  return message.substr(0, std::min(end, kTellingBytes));
}

// Without what lies between quotes, which is mostly a name that the compiler made up.
std::string unquoted(std::string_view text) {
  std::string rest;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool after_word = at > 0 && std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0;
    const bool opens = (text[at] == '"' || text[at] == '\'') && !after_word;
    const size_t end = opens ? text.find(text[at], at + 1) : std::string_view::npos;
    rest += end == std::string_view::npos ? text[at] : ' ';
    if (end != std::string_view::npos) at = end;
  }
  return rest;
}

}  // namespace

Symptom::Symptom(const BackendTrial& failure, const Model& model) : verdict_(failure.verdict()) {
  for (const auto& [name, type] : model.graph.types) names_.insert(name);
  for (const Node& node : model.graph.nodes) {
    names_.insert(node.name);
    names_.insert(node.outputs.begin(), node.outputs.end());
  }
  gist_ = gist_of(failure);
}

// The message's words, without numbers, paths and the model's names.
std::string Symptom::gist_of(const BackendTrial& trial) const {
  if (verdict_ != Verdict::error && verdict_ != Verdict::crash) return {};
  std::string text = unquoted(beginning_of(trial.message));
  const auto separates = [](char c) { return std::strchr("()[]{}<>,:;=", c) != nullptr; };
  std::ranges::replace_if(text, separates, ' ');
  std::istringstream words(text);
  std::string gist;
  int count = 0;
  for (std::string word; count < kTellingWords && words >> word;) {
    if (word.ends_with('.')) word.pop_back();
    if (names_.contains(word) || word.find_first_of("0123456789/?") != std::string::npos) continue;
    gist += word + " ";
    ++count;
  }
  return gist;
}

bool Symptom::shown_by(const BackendTrial& trial) const {
  return trial.verdict() == verdict_ && gist_of(trial) == gist_;
}

bool Symptom::hidden_by(const BackendTrial& trial) const {
  return !shown_by(trial) && trial.judgement.outputs.empty();
}

}  // namespace ulpine
