#include "mutate/replay.h"

#include <algorithm>

#include "graph/model_family.h"
#include "graph/shapes.h"
#include "mutate/kind.h"

namespace ulpine {
namespace mutate {
namespace {

// Gives those that were made.
std::vector<Mutation> replay(std::span<const Mutation> mutations, Workpiece& piece) {
  std::vector<Mutation> made;
  for (const Mutation& mutation : mutations) {
    if (const std::optional<Change> change = prepare(piece, mutation)) {
      commit(*change, piece);
      made.push_back(mutation);
    }
  }
  return made;
}

std::shared_ptr<const Model> finished(Model model) {
  int64_t index = 0;
  for (Node& node : model.graph.nodes) node.index = index++;
  validate_model(model);
  return std::make_shared<Model>(std::move(model));
}

// Exact rewrites are among them, as one that rounds may build on their nodes.
std::shared_ptr<const Model> only_rewritten(const Model& seed,
                                            std::span<const Mutation> mutations) {
  std::vector<Mutation> rewrites;
  bool rounds = false;
  for (const Mutation& mutation : mutations) {
    const Effect effect = find_kind(mutation.kind)->effect;
    if (is_rewrite(effect)) rewrites.push_back(mutation);
    rounds |= effect == Effect::rounding_rewrite;
  }
  if (!rounds) return nullptr;
  Workpiece piece(seed);
  replay(rewrites, piece);
  return finished(piece.model());
}

}  // namespace

Case with_mutant(Case subject, Model mutant, std::vector<Mutation> mutations) {
  subject.model = finished(std::move(mutant));
  Lineage lineage{.seed = subject.lineage->seed,
                  .mutations = std::move(mutations),
                  .mutant = fingerprint(*subject.model),
                  .conditions = subject.lineage->conditions};
  lineage.rewritten = only_rewritten(*lineage.seed, lineage.mutations);
  subject.lineage = std::make_shared<Lineage>(std::move(lineage));
  return subject;
}

}  // namespace mutate

Case with_mutations(const Case& subject, std::span<const Mutation> mutations) {
  mutate::Workpiece piece(*subject.lineage->seed);
  std::vector<Mutation> made = mutate::replay(mutations, piece);
  return mutate::with_mutant(subject, piece.model(), std::move(made));
}

}  // namespace ulpine
