#include "artifacts/repro/synthetic.h"

#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "frontends/onnx/schemas/inline_functions.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/operator_table.h"
#include "ir/structure.h"
#include "ir/subgraphs.h"
#include "ir/walk.h"
#include "reference/reference.h"

namespace ulpine::repro {
namespace {

constexpr uint64_t kSeeds = 1'000'000'000;

void require_no_weights(const Node& node) {
  if (const std::string key = attribute_with_weights(node); !key.empty()) {
    throw Unsupported(fmt::format("a synthetic test of {}, whose attribute {} may hold weights",
                                  describe(node), key));
  }
}

class Synthesiser {
 public:
  Synthesiser(const Model& whole, std::span<const Data> inputs, uint64_t seed)
      : whole_(whole),
        index_(whole.graph),
        types_(infer_types(whole, inputs)),
        structural_(structural_values(whole.graph)),
        seed_(seed) {}

  // The same name and tensor give the same result, so the three models agree.
  Tensor replacement(const std::string& name, const Tensor& original) {
    if (structural_.contains(name) && original.size() <= kLargestStructure) return original;
    for (auto [entry, end] = known_.equal_range(name); entry != end; ++entry) {
      if (entry->second.first.bytes() == original.bytes()) return entry->second.second;
    }
    uint64_t seed = seed_;
    for (const char letter : name) seed = mix(seed, static_cast<uint8_t>(letter));
    const Use use = is_float(original.dtype()) ? Use() : find_use(name, whole_, index_, types_);
    drawn.push_back(draw_like(original, use, seed % kSeeds));
    known_.emplace(name, std::pair(original, drawn.back().tensor));
    return drawn.back().tensor;
  }

  Model redrawn(Model model) {
    model.graph = redrawn(std::move(model.graph));
    return model;
  }

  std::vector<Drawn> drawn;

 private:
  Graph redrawn(Graph graph) {
    for (auto& [name, value] : graph.initializers) {
      if (value.rank() > 0) value = replacement(name, value);
    }
    for (Node& node : graph.nodes) {
      require_no_weights(node);
      if (is_op(node, "Constant") && !node.attributes.empty()) {
        const Tensor value = tensor_in(node.attributes.begin()->second);
        if (!value || value.rank() == 0) continue;
        node.attributes = {{"value", replacement(node.outputs.front(), value)}};
      }
      edit_subgraphs(node, [&](Graph& body) { body = redrawn(std::move(body)); });
    }
    return graph;
  }

  const Model& whole_;
  GraphIndex index_;
  std::map<std::string, Type, std::less<>> types_;
  std::set<std::string> structural_;
  uint64_t seed_;
  std::multimap<std::string, std::pair<Tensor, Tensor>> known_;
};

// The suspect may hold as a weight what the whole model computes from other weights.
void recompute_weights(SplitModel& split, const Fallback& fallback) {
  std::set<std::string> computed;
  for (const Node& node : split.whole.graph.nodes) {
    computed.insert(node.outputs.begin(), node.outputs.end());
  }
  std::map<std::string, Tensor*> wanted;
  for (auto& [name, value] : split.suspect.graph.initializers) {
    if (computed.contains(name)) wanted[name] = &value;
  }
  if (wanted.empty()) return;
  run_reference(split.whole, split.inputs, fallback, [&](const std::string& name, Data value) {
    if (wanted.contains(name)) *wanted[name] = std::move(value.tensor);
  });
}

}  // namespace

Synthetic synthesise(const SplitModel& split, uint64_t seed, const Fallback& fallback) {
  const Model whole = without_functions(split.whole);
  Synthesiser synthesiser(whole, split.inputs, seed);
  SplitModel result{synthesiser.redrawn(whole),
                    synthesiser.redrawn(without_functions(split.prologue)),
                    synthesiser.redrawn(without_functions(split.suspect))};
  for (size_t i = 0; i < split.inputs.size(); ++i) {
    result.inputs.emplace_back(
        synthesiser.replacement(whole.graph.inputs[i].name, split.inputs[i].tensor));
  }
  recompute_weights(result, fallback);
  return {std::move(result), std::move(synthesiser.drawn)};
}

}  // namespace ulpine::repro
