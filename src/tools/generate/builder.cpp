#include "tools/generate/builder.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "ir/walk.h"
#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

constexpr int64_t kLargestSubject = 300;  // elements of a new input
constexpr int kDeepestNesting = 3;

bool suits(const Rule& rule, const Shape& shape) {
  return std::ssize(shape) >= rule.lowest_rank && std::ssize(shape) <= rule.highest_rank &&
         (rule.takes_empty || most_elements(shape) > 0) && (rule.takes_dynamic || is_fixed(shape));
}

Shape concrete(Shape shape, const Shape& sizes) {
  for (int64_t& size : shape) {
    if (size < 0) size = sizes[size == kBatch ? 0 : 1];
  }
  return shape;
}

}  // namespace

Sketch& Builder::add(Sketch value) {
  if (value.name.empty()) {
    const char letter = value.is_source() ? (value.role == Sketch::Role::input ? 'x' : 'w') : 'v';
    value.name = theme_.prefix + letter + std::to_string(values_.size());
  }
  return values_.emplace_back(std::move(value));
}

void Builder::undo(Mark start) {
  values_.resize(start.values);
  nodes_.resize(start.nodes);
}

TypeSet Builder::types_for(const Operator& op) const {
  return subject_types(op, theme_.opset, !theme_.rare_types) & palette_.dtypes();
}

Sketch* Builder::apply(const Operator& op, Sketch& subject) {
  if (!suits(op.rule, subject.shape) || !has(types_for(op), subject.dtype)) return nullptr;
  if (depth_ == kDeepestNesting || !subject.confine(op.domain)) return nullptr;
  const Mark start = mark();
  Step step(dice_, *this, op, subject);
  ++depth_;
  const bool built = op.rule.build(step);
  --depth_;
  if (!built) {
    undo(start);
    return nullptr;
  }
  nodes_.push_back(std::move(step.node));
  return step.result;
}

Sketch* Builder::follow(Sketch& subject, bool keep_type, bool keep_shape) {
  for (int attempt = 0; attempt < 24 && palette_.usable(); ++attempt) {
    const Mark start = mark();
    Sketch* result = apply(palette_.draw(dice_), subject);
    if (result != nullptr && (!keep_type || result->dtype == subject.dtype) &&
        (!keep_shape || result->shape == subject.shape)) {
      return result;
    }
    undo(start);
  }
  return nullptr;
}

Sketch* Builder::recent_value() {
  for (Sketch& value : std::views::reverse(values_)) {
    if (value.offered && value.role != Sketch::Role::weight && dice_.chance(0.8)) return &value;
  }
  return nullptr;
}

Sketch& Builder::new_subject(const Operator& op) {
  const Rule& rule = op.rule;
  const DType dtype = dice_.dtype(types_for(op));
  Shape shape(std::clamp(dice_.one_of({0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5}),
                         rule.lowest_rank, rule.highest_rank));
  do {
    for (int64_t& size : shape) size = dice_.size();
  } while (most_elements(shape) > kLargestSubject);
  if (!shape.empty() && theme_.dynamic && rule.takes_dynamic) {
    if (dice_.chance(0.3)) dice_.pick(shape) = kLength;
    shape[0] = kBatch;
  }
  if (!shape.empty() && theme_.empty && rule.takes_empty) dice_.pick(shape) = 0;
  const bool weight = !nodes_.empty() && is_fixed(shape) && dice_.chance(0.3);
  return add({.dtype = dtype,
              .shape = std::move(shape),
              .bounds = draw_bounds(dice_, dtype),
              .role = weight ? Sketch::Role::weight : Sketch::Role::input});
}

bool Builder::grow() {
  // Starting afresh at times gives the operators with narrow needs their share.
  const int patience = nodes_.empty() || dice_.chance(0.05) ? 0 : 30;
  for (int attempt = 0; attempt < patience + 60; ++attempt) {
    const Operator& op = palette_.draw(dice_);
    if (attempt < patience) {
      Sketch* subject = recent_value();
      if (subject != nullptr && apply(op, *subject) != nullptr) return true;
      continue;
    }
    for (int subject = 0; subject < 3 && types_for(op) != 0; ++subject) {
      const Mark start = mark();
      if (apply(op, new_subject(op)) != nullptr) return true;
      undo(start);
    }
  }
  return false;
}

Graph Builder::enclose(Mark start) {
  Graph graph;
  graph.name = "body";
  std::move(nodes_.begin() + start.nodes, nodes_.end(), std::back_inserter(graph.nodes));
  nodes_.resize(start.nodes);
  for (size_t i = 0; i < graph.nodes.size(); ++i) graph.nodes[i].index = i;
  for (size_t i = start.values; i < values_.size(); ++i) {
    Sketch& value = values_[i];
    if (value.is_source() || value.inner) continue;
    value.offered = false;
    value.inner = true;
    graph.types.emplace(value.name, value.type());
  }
  return graph;
}

std::vector<ValueInfo> Builder::finish(Graph& graph, std::span<std::vector<Data>> input_sets,
                                       std::span<const Shape> sizes) {
  std::vector<std::string> read;
  read.reserve(3 * nodes_.size());
  for (Node& node : nodes_) {
    read.insert(read.end(), node.inputs.begin(), node.inputs.end());
    for (std::string& name : captured_names(node)) read.push_back(std::move(name));
    node.index = std::ssize(graph.nodes);
    graph.nodes.push_back(std::move(node));
  }
  nodes_.clear();
  std::ranges::sort(read);

  std::vector<ValueInfo> unread;
  for (const Sketch& value : values_) {
    const bool is_read = std::ranges::binary_search(read, value.name);
    if (value.inner || (value.role != Sketch::Role::computed && !is_read)) continue;
    const Type& type = graph.types.try_emplace(value.name, value.type()).first->second;
    const auto elements = [&](const Shape& shape) {
      return value.literal ? value.literal : draw_tensor(dice_, value.dtype, shape, value.bounds);
    };
    if (!is_read) unread.push_back({value.name, type});
    if (value.role == Sketch::Role::weight) {
      graph.initializers.push_back({value.name, elements(value.shape)});
    } else if (value.role == Sketch::Role::input) {
      graph.inputs.push_back({value.name, type});
      for (size_t i = 0; i < input_sets.size(); ++i) {
        input_sets[i].emplace_back(elements(concrete(value.shape, sizes[i])));
      }
    }
  }
  return unread;
}

}  // namespace ulpine::generation
