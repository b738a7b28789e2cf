#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/subject.h"
#include "tensor/data.h"

namespace ulpine {

using NodeSet = std::vector<size_t>;  // ascending places in Graph::nodes
using Names = std::vector<std::string>;
using NamedValues = std::unordered_map<std::string, Data>;

NodeSet unite(const NodeSet& a, const NodeSet& b);
NodeSet subtract(const NodeSet& from, const NodeSet& these);

// `outputs` are the graph's, in order.
NamedValues outputs_by_name(const Graph& graph, std::span<const Data> outputs);

// A subject together with one set of inputs for it.
struct Slice {
  SubjectPtr subject;
  std::vector<Data> inputs;
};

// Which nodes of a model depend on which. The model must outlive it.
class Dataflow {
 public:
  explicit Dataflow(const Model& model);

  const Model& model() const { return model_; }
  NodeSet all() const;

  // What the nodes read, and neither compute nor find among the weights.
  Names needs(const NodeSet& nodes) const;
  // What they compute for other nodes or for the model's outputs. The rest stays inside, so
  // that a compiler may fuse what it could fuse in the whole.
  Names gives(const NodeSet& nodes) const;

  // The nodes that these values depend on, going no further than values that are `at_hand`.
  NodeSet ancestors(std::span<const std::string> names,
                    const std::function<bool(const std::string&)>& at_hand = {}) const;
  // With every node on a path from one of them to another.
  NodeSet closed(const NodeSet& nodes) const;
  // `seeds`, and then the rest of `within`, from the fewest edges away to the most.
  std::vector<size_t> by_distance(const NodeSet& seeds, const NodeSet& within) const;

  // Whether a compiler knows the value before it runs: it follows from weights, or from shapes.
  bool is_fixed(const std::string& name) const;
  // Whether any is computed from the model's inputs, be it only from their shapes.
  bool follows_from_inputs(std::span<const std::string> names) const {
    return !needs(ancestors(names)).empty();
  }

 protected:
  struct Flow {
    std::optional<size_t> producer;
    std::vector<size_t> readers;
    const Initializer* weight = nullptr;
    const Type* type = nullptr;
    bool is_output = false;
    bool fixed = false;
  };

  const Flow& flow(const std::string& name) const { return flows_.at(name); }
  bool computes_fixed(size_t node) const;
  std::vector<bool> mask(const NodeSet& nodes) const;

  const Model& model_;
  std::vector<Names> reads_;  // for each node, with what its subgraphs capture
  std::unordered_map<std::string_view, Flow> flows_;
};

// Makes subjects of any of a subject's nodes. Names are kept. The subject must outlive it.
class Slicer : public Dataflow {
 public:
  explicit Slicer(const Subject& subject) : Dataflow(subject.model()), subject_(subject) {}

  // Whether inference knows too little of the value to declare it as an output: not even its rank.
  bool lacks_type(const std::string& name) const;

  // `values` has all that needs() lists. Fixed ones become weights, and the others inputs. It may
  // also have outputs that lack a type.
  Slice cut(const NodeSet& nodes, std::span<const std::string> outputs,
            const NamedValues& values) const;

 private:
  Type input_type(const std::string& name, const Data& value) const;
  Type output_type(const std::string& name, const NamedValues& values) const;

  const Subject& subject_;
};

}  // namespace ulpine
