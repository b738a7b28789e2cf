#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

struct Call;

// Each completes a sentence that the question begins: "a tie goes" "up".
using Answers = std::initializer_list<std::string_view>;

// One way to read the specification where it is silent or contradicts itself: an answer to each
// question that a kernel asks. The first reading answers every question with 0.
class Reading {
 public:
  // Runs the model under the reading that it is given, and says whether to look no further.
  using Attempt = std::function<bool(Reading&)>;

  size_t answer(const Node& node, std::string_view question, Answers answers);

  bool is_first() const { return answers_.empty(); }
  // Whether a run under this reading met a question.
  bool is_open() const { return !asked_.empty(); }
  // The answers that such runs were given, as sentences.
  const std::set<std::string>& notes() const { return notes_; }

  // Tries the readings that differ from this one, the first, after a run under it. Gives false if
  // there were too many to try.
  bool try_others(const Attempt& attempt) const;

  // The outputs being judged. Where any order is fair, a kernel may take the one that they show.
  std::span<const Data> shown;

 private:
  // A question, and the node that asks it. With no node, it stands for all that do.
  using Key = std::pair<std::string, std::string>;

  bool search(bool by_node, const Attempt& attempt, bool& found) const;
  std::vector<Reading> variants(bool by_node) const;

  std::map<Key, size_t> answers_;
  std::map<Key, size_t> asked_;  // with how many answers each has
  std::set<std::string> notes_;
};

// Which of the fair `answers` this run takes. Ask only where they differ for these operands: every
// question makes a failing model run again.
size_t ask(const Call& call, std::string_view question, Answers answers);

// The one of `options`, which follow `answers`, that this run takes. It asks only if they differ.
template <typename T>
T choose(const Call& call, std::string_view question, Answers answers, std::vector<T> options) {
  const bool settled = std::ranges::count(options, options.front()) == std::ssize(options);
  return std::move(options[settled ? 0 : ask(call, question, answers)]);
}

}  // namespace ulpine
