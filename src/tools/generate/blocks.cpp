#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "tools/generate/generate.h"
#include "tools/generate/patterns.h"
#include "tools/generate/settle.h"

namespace ulpine {
namespace generation {
namespace {

constexpr std::string_view kBlocksText =
#include "blocks.inc"
    ;
// As in a trained layer, whose sums of hundreds of products stay near its inputs in size.
constexpr Bounds kMatrixBounds = around_zero(0.125);

// "2*8+1", from left to right. Any other word stays.
std::string calculated(const std::string& word) {
  if (word.empty() || word[0] == '-' ||
      word.find_first_not_of("0123456789+-*/") != std::string::npos)
    return word;
  size_t at = 0;
  int64_t value = std::stoll(word, &at);
  while (at < word.size()) {
    size_t length = 0;
    const int64_t next = std::stoll(word.substr(at + 1), &length);
    if (word[at] == '*' || word[at] == '/') {
      value = word[at] == '*' ? value * next : value / next;
    } else {
      value += word[at] == '+' ? next : -next;
    }
    at += 1 + length;
  }
  return std::to_string(value);
}

// What the head of a block in blocks.txt draws.
class BlockSettings {
 public:
  // The text begins with a name, which is none of them.
  void draw(std::string_view head, Dice& dice) {
    const std::vector<std::string> items = split_list(head, " \n");
    for (const std::string& item : std::span(items).subspan(1)) {
      const size_t mark = item.find_first_of("=:");
      const std::string name = item.substr(0, mark);
      const std::string value = filled(item.substr(mark + 1));
      if (item[mark] == '=') {
        choose(name, split_on(value, '|'), dice);
      } else {
        const size_t dots = value.find("..");
        bounds[name] = {std::stod(value.substr(0, dots)), std::stod(value.substr(dots + 2))};
      }
    }
  }

  std::string filled(std::string_view text) const {
    std::string result;
    for (size_t at = 0; at < text.size();) {
      if (text[at] != '$') {
        result += text[at++];
        continue;
      }
      const size_t start = ++at;
      while (at < text.size() && std::isalpha(static_cast<unsigned char>(text[at])) != 0) ++at;
      result += words_.at(std::string(text.substr(start, at - start)));
    }
    return result;
  }

  std::map<std::string, Bounds> bounds;

 private:
  // "Z@X" follows the last choice that was drawn for X.
  void choose(const std::string& name, const std::vector<std::string_view>& choices, Dice& dice) {
    const size_t mark = name.find('@');
    if (mark == std::string::npos) places_[name] = dice.below(std::ssize(choices));
    const size_t place = places_.at(mark == std::string::npos ? name : name.substr(mark + 1));
    words_[name.substr(0, mark)] = calculated(std::string(choices.at(place)));
  }

  std::map<std::string, std::string> words_;
  std::map<std::string, size_t> places_;
};

Pattern draw_block(Dice& dice, bool fused) {
  std::vector<std::string_view> blocks = paragraphs_of(kBlocksText);
  BlockSettings settings;
  settings.draw(blocks.front(), dice);
  blocks.erase(blocks.begin());
  std::erase_if(blocks, [&](std::string_view block) {
    return (block.find(kMicrosoftDomain) != std::string_view::npos) != fused;
  });
  const std::string_view block = dice.pick(blocks);
  const size_t graph = block.find('(');
  settings.draw(block.substr(0, graph), dice);
  const std::string text = settings.filled(block.substr(graph));
  std::string head(block.substr(0, block.find(' ')));
  // Older convolutions do not take it.
  if (mentions(text, {"bfloat16"}))
    head = fmt::format("{}@{}", head.substr(0, head.find('@')), kLastOpset);
  Pattern pattern = parse_pattern(head + " " + text);
  pattern.bounds = settings.bounds;
  for (const ValueInfo& input : pattern.model.graph.inputs) {
    if (!is_float(input.type.dtype) || input.type.shape->size() < 2 ||
        input.name.ends_with("_scale"))
      continue;
    pattern.bounds.try_emplace(input.name, is_weight(input) ? kMatrixBounds : around_zero(2));
  }
  return pattern;
}

// Kernels pack their constant operands when a model is loaded, and have other code for the rest.
void feed_some_weights(Draft& draft, Dice& dice) {
  Graph& graph = draft.graph();
  for (Initializer& weight : std::exchange(graph.initializers, {})) {
    if (dice.chance(0.5)) {
      graph.initializers.push_back(std::move(weight));
      continue;
    }
    const Data& value = draft.input_sets.front().emplace_back(weight.value);
    graph.inputs.push_back({weight.name, type_of(value)});
  }
}

}  // namespace
}  // namespace generation

Generated generate_block(Random& random, bool fused) {
  using namespace generation;
  Dice dice(random);
  const Pattern pattern = draw_block(dice, fused);
  Draft draft = instantiate(pattern, dice);
  if (fused && dice.chance(0.3)) feed_some_weights(draft, dice);
  set_opset(draft.model, draft.opset());
  if (!settle(draft)) throw std::logic_error("the block " + pattern.name + " is not valid");
  return {std::make_shared<const Model>(std::move(draft.model)), std::move(draft.input_sets),
          pattern.name};
}

}  // namespace ulpine
