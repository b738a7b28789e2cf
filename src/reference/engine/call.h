#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"
#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

using Values = std::vector<Value>;

// One execution of one node. A kernel calls refuse() on operands that the specification forbids;
// the interpreter adds the node's name.
struct Call {
  Context& context;
  const Node& node;
  int64_t opset;  // of the default domain
  std::span<const Value> inputs;
  // Runs a subgraph of this node, which sees the values of the graphs around it.
  std::function<Values(const Graph&, Values)> run;
  // Set by a kernel when rounding could change a shape, a branch or a trip count.
  bool path_uncertain = false;

  bool has(size_t index) const;
  bool wants(size_t output) const;
  // Refuses an operand that is missing or is no tensor.
  const Value& operator[](size_t index) const;

  // An operand that steers (a shape, axes, a count): its reference. Sets path_uncertain if needed.
  std::vector<int64_t> integers(size_t index);
  int64_t integer(size_t index);
  std::vector<double> doubles(size_t index);
  // For a list that was the attribute `name` in older opsets and is operand `index` in newer ones.
  std::optional<std::vector<int64_t>> list(std::string_view name, size_t index);

  int64_t int_attribute(std::string_view name, int64_t otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  double float_attribute(std::string_view name, float otherwise) const;
  std::string string_attribute(std::string_view name, std::string_view otherwise) const;
  std::vector<int64_t> ints_attribute(std::string_view name,
                                      std::vector<int64_t> otherwise = {}) const;
  DType dtype_attribute(std::string_view name, DType otherwise) const;

  template <typename T>
  const T& required(std::string_view name) const {
    const T* found = node.find<T>(name);
    if (found == nullptr) refuse("it lacks the attribute \"{}\"", name);
    return *found;
  }
};

struct Kernel {
  std::function<Values(Call&)> run;
  bool in_place = false;  // it is done with each operand after the first elementwise pass over it
};

// Kernels of the default domain, by operator. A kernel may give more outputs than the node wants.
class KernelTable {
 public:
  void add(std::string op, std::function<Value(Call&)> run);
  void add_multi(std::string op, std::function<Values(Call&)> run);
  void add_in_place(const std::string& op, std::function<Value(Call&)> run);
  const Kernel* find(std::string_view op) const;
  const std::map<std::string, Kernel, std::less<>>& all() const { return kernels_; }

 private:
  std::map<std::string, Kernel, std::less<>> kernels_;
};

}  // namespace ulpine
