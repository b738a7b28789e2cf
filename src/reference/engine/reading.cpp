#include "reference/engine/reading.h"

#include <deque>

#include "reference/engine/call.h"

namespace ulpine {
namespace {

// Each reading costs a run of the model. A backend nearly always answers a question alike at every
// node, so those readings come first, and get most of the runs.
constexpr size_t kMostAlike = 256;
constexpr size_t kMostMixed = 16;

}  // namespace

size_t Reading::answer(const Node& node, std::string_view question, Answers answers) {
  // Not the node's address: a function's body is made anew for each run.
  Key key(fmt::format("{}: {}", node.op, question), fmt::format("/{}", node.label()));
  if (!node.outputs.empty()) key.second += node.outputs.front();
  const bool is_new = asked_.emplace(key, answers.size()).second;
  auto found = answers_.find(key);
  if (found == answers_.end()) found = answers_.find({key.first, ""});
  const size_t given = found == answers_.end() ? 0 : std::min(found->second, answers.size() - 1);
  if (is_new) {
    notes_.insert(fmt::format("{} has several fair readings, and is judged as if {} {}", node.op,
                              question, std::data(answers)[given]));
  }
  return given;
}

// Each variant changes one question that this reading left at 0, and pins those before it. So no
// reading is reached twice, and a question that only some readings meet is still found.
std::vector<Reading> Reading::variants(bool by_node) const {
  std::vector<Reading> variants;
  Reading pinned;
  pinned.answers_ = answers_;
  for (const auto& [asker, answers] : asked_) {
    const Key key(asker.first, by_node ? asker.second : "");
    if (!pinned.answers_.emplace(key, 0).second) continue;
    for (size_t answer = 1; answer < answers; ++answer) {
      variants.emplace_back(pinned).answers_[key] = answer;
    }
  }
  return variants;
}

bool Reading::search(bool by_node, const Attempt& attempt, bool& found) const {
  std::deque<Reading> waiting;
  std::ranges::move(variants(by_node), std::back_inserter(waiting));
  for (size_t left = by_node ? kMostMixed : kMostAlike; !waiting.empty() && !found; --left) {
    if (waiting.size() > left) return false;
    found = attempt(waiting.front());
    std::ranges::move(waiting.front().variants(by_node), std::back_inserter(waiting));
    waiting.pop_front();
  }
  return true;
}

bool Reading::try_others(const Attempt& attempt) const {
  bool found = false;
  const bool complete = search(false, attempt, found);
  const auto question = [](const auto& entry) { return entry.first.first; };
  if (std::ranges::adjacent_find(asked_, {}, question) != asked_.end()) {
    search(true, attempt, found);
  }
  return complete || found;
}

size_t ask(const Call& call, std::string_view question, Answers answers) {
  Reading* reading = call.context.reading;
  return reading != nullptr ? reading->answer(call.node, question, answers) : 0;
}

}  // namespace ulpine
