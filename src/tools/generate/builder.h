#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tools/generate/operators.h"
#include "tools/generate/sketch.h"

namespace ulpine::generation {

// What holds for a whole graph.
struct Theme {
  int64_t opset = kLastOpset;
  bool rare_types = false;  // also those that runtimes seldom implement
  bool dynamic = false;
  bool empty = false;
  std::string prefix;  // of every name
};

// Adds nodes one at a time. A step that fails leaves nothing behind.
class Builder {
 public:
  struct Mark {
    size_t values;
    size_t nodes;
  };

  Builder(Dice dice, const Palette& palette, Theme theme)
      : dice_(dice), palette_(palette), theme_(std::move(theme)) {}

  const Theme& theme() const { return theme_; }
  TypeSet dtypes() const { return palette_.dtypes() & types_at(theme_.opset); }
  std::deque<Sketch>& values() { return values_; }
  std::vector<Node>& nodes() { return nodes_; }

  // Names it, unless it has a name.
  Sketch& add(Sketch value);
  // These give the new node's first output, or null.
  Sketch* apply(const Operator& op, Sketch& subject);
  Sketch* follow(Sketch& subject, bool keep_type, bool keep_shape);
  // Adds a node anywhere, and says if it could.
  bool grow();

  Mark mark() const { return {values_.size(), nodes_.size()}; }
  // Moves the nodes added since the mark to a subgraph.
  Graph enclose(Mark start);

  // Moves the nodes to the end of the graph, and draws the weights and inputs that they read.
  // `sizes` has those of N and M for each set of inputs. Gives the values that nothing reads.
  std::vector<ValueInfo> finish(Graph& graph, std::span<std::vector<Data>> input_sets,
                                std::span<const Shape> sizes);

 private:
  TypeSet types_for(const Operator& op) const;
  Sketch* recent_value();
  Sketch& new_subject(const Operator& op);
  void undo(Mark start);

  Dice dice_;
  const Palette& palette_;
  Theme theme_;
  std::deque<Sketch> values_;
  std::vector<Node> nodes_;
  int depth_ = 0;
};

}  // namespace ulpine::generation
