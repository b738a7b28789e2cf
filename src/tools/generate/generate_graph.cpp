#include <algorithm>

#include "base/error.h"
#include "ir/types.h"
#include "tools/generate/builder.h"
#include "tools/generate/generate.h"

namespace ulpine {
namespace generation {
namespace {

Generated finished(Builder& builder, Dice& dice) {
  std::vector<Shape> sizes = {{dice.between(1, 2), dice.between(1, 2)}};
  if (builder.theme().dynamic) {
    sizes.push_back({dice.between(3, kLargestDynamic), dice.between(2, kLargestDynamic)});
  }
  auto model = std::make_shared<Model>();
  set_opset(*model, builder.theme().opset);
  Graph& graph = model->graph;
  graph.name = "generated";
  std::vector<std::vector<Data>> sets(sizes.size());
  graph.outputs = builder.finish(graph, sets, sizes);

  // A value that is both read and an output must survive fusion.
  const std::string& extra = dice.pick(graph.nodes).outputs.front();
  if (dice.chance(0.2) && std::ranges::count(graph.outputs, extra, &ValueInfo::name) == 0) {
    graph.outputs.push_back({extra, graph.types.at(extra)});
  }
  const auto varies = [](const ValueInfo& input) { return !static_shape(input.type); };
  if (sets.size() > 1 && std::ranges::any_of(graph.inputs, varies)) {
    sets.push_back(sets.front());
  } else {
    sets.resize(1);
  }
  return {std::move(model), std::move(sets), "graph"};
}

}  // namespace
}  // namespace generation

Generated generate_graph(Random& random, const GenerateOptions& options) {
  using namespace generation;
  const Palette palette(options);
  Dice dice(random);
  // Narrow options suit only some opsets.
  for (int attempt = 0; attempt < 100 && palette.usable(); ++attempt) {
    Builder builder(dice, palette,
                    {.opset = dice.between(palette.first_opset(), palette.last_opset()),
                     .rare_types = dice.chance(palette.rare_share()),
                     .dynamic = dice.chance(0.15),
                     .empty = dice.chance(0.04)});
    while (std::ssize(builder.nodes()) < std::max(options.nodes, 1) && builder.grow()) {
    }
    if (!builder.nodes().empty()) return finished(builder, dice);
  }
  throw InputError("none of the chosen operators works with the chosen types alone",
                   "allow more operators or more types");
}

}  // namespace ulpine
