#include "tools/mutate/chain.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "ir/operator_table.h"
#include "judge/fallback.h"
#include "tools/mutate/kind.h"
#include "tools/mutate/replay.h"
#include "tools/mutate/seed_values.h"

namespace ulpine {
namespace {

using mutate::Effect;
using mutate::GraphChange;
using mutate::Kind;
using mutate::Site;

constexpr std::array<std::string_view, 5> kMethods = {"all", "universal", "per_input", "hybrid",
                                                      "optimiser"};

// After this many kinds were tried on the edges worth mutating, as many are tried on any edge.
constexpr int kDraws = 200;
// So that a kind that suits few sites is not much rarer than the others.
constexpr int kSitesPerDraw = 8;
// A backend that folds a detour keeps one more copy of the weight.
constexpr int64_t kLargestMovedWeight = 1 << 18;

}  // namespace

struct MutantChain::State {
  struct Found {
    Mutation mutation;
    GraphChange change;
  };

  template <typename Items>
  const auto& any_one(const Items& items) {
    return items[random.between(0, std::ssize(items) - 1)];
  }

  const Kind& pick_kind() {
    if (method == MutationMethod::universal) return *mutate::find_kind(mutate::kUniversal);
    if (method == MutationMethod::per_input) return *mutate::find_kind(mutate::kPerInput);
    const int64_t third = random.between(method == MutationMethod::optimiser ? 1 : 0,
                                         method == MutationMethod::hybrid ? 0 : 2);
    if (third == 0) return any_one(mutate::dead_code_kinds());
    return any_one(third == 1 ? mutate::detour_kinds() : mutate::rewrite_kinds());
  }

  // Shapes, axes and the like stay constant, or the backend would mostly refuse the whole chain.
  bool is_worth_mutating(const Kind& kind, const Site& site, const std::string& origin) const {
    const Tensor value = values.value(origin);
    if (!mutate::is_common(value.dtype(), piece.opset()) || value.size() == 0) return false;
    if (!values.is_fixed(origin)) return true;
    if (kind.effect == Effect::dead_code || !is_float(value.dtype()) || value.rank() == 0 ||
        facts_of(site.node()).has(kShapedByFloats)) {
      return false;
    }
    return kind.effect != Effect::detour || value.size() <= kLargestMovedWeight;
  }

  bool is_readable(const mutate::Patch& patch) const {
    return operators.empty() || std::ranges::all_of(patch.nodes, [&](const Node& node) {
             return std::ranges::count(operators, node.op) > 0;
           });
  }

  std::optional<Found> attempt(const Kind& kind, size_t place, bool choosy) {
    const bool rewrite = is_rewrite(kind.effect);
    Site site{piece, place};
    Mutation mutation{.id = std::ssize(mutations) + 1,
                      .kind = std::string(kind.name),
                      .node = std::string(mutate::key_of(site.node()))};
    if (!rewrite) {
      site.operand = mutation.operand = random.between(0, std::ssize(site.node().inputs) - 1);
      mutation.value = piece.origin(site.edge());
      if (!values.value(mutation.value) || site.type().dtype == DType::undefined ||
          (choosy && !is_worth_mutating(kind, site, mutation.value))) {
        return std::nullopt;
      }
    }
    if (kind.choose != nullptr && !kind.choose(site, values, random, mutation)) return std::nullopt;
    std::optional<GraphChange> change = prepare(piece, mutation);
    if (!change || !is_readable(change->patch) || !values.confirm(*change, piece))
      return std::nullopt;
    return Found{std::move(mutation), std::move(*change)};
  }

  Found find() {
    const std::vector<size_t> live = piece.live_places();
    for (int draw = 0; draw < 2 * kDraws; ++draw) {
      const Kind& kind = pick_kind();
      std::vector<size_t> places;
      std::ranges::copy_if(live, std::back_inserter(places), [&](size_t place) {
        const Node& node = piece.node(place);
        return !node.inputs.empty() && (kind.op.empty() || is_op(node, kind.op));
      });
      for (int left = kSitesPerDraw; left > 0 && !places.empty(); --left) {
        if (auto found = attempt(kind, any_one(places), draw < kDraws)) return std::move(*found);
      }
    }
    throw InputError(fmt::format("the method {} finds nothing to mutate", name_of(method)),
                     method == MutationMethod::all ? "some node must read a tensor of a known type"
                                                   : "try --method all");
  }

  Case base;  // its lineage has no mutations
  MutationMethod method;
  std::vector<std::string> operators;
  Random random;
  mutate::Workpiece piece;
  mutate::SeedValues values;
  std::vector<Mutation> mutations;
  std::optional<Found> first;  // found early, to know that there is one
};

MutationMethod parse_mutation_method(std::string_view name) {
  std::string plain = lowercase(name);
  std::ranges::replace(plain, '-', '_');
  const auto found = std::ranges::find(kMethods, plain == "optimizer" ? "optimiser" : plain);
  if (found == kMethods.end()) {
    refuse("\"{}\" is not all, universal, per_input, hybrid or optimiser", name);
  }
  return static_cast<MutationMethod>(found - kMethods.begin());
}

std::string_view name_of(MutationMethod method) { return kMethods[static_cast<size_t>(method)]; }

MutantChain::MutantChain(const Case& seed, MutationMethod method, uint64_t random_seed,
                         Runtime& runtime, std::vector<std::string> operators) {
  const Model& model = seed.subject->model();
  const Leeway& leeway = seed.judging.leeway;
  std::vector<Data> inputs = inputs_of(seed, seed.samples.front());
  // What is generated depends on the model, so a mutant is given every input.
  Sample sample = sample_of(model, inputs, seed.samples.front().number);
  sample.expected = seed.samples.front().expected;
  Case base = seed;
  base.samples = {std::move(sample)};
  base.lineage = std::make_shared<Lineage>(
      Lineage{.seed = seed.subject, .conditions = conditions_of(inputs, leeway)});
  state_.reset(new State{
      std::move(base), method, std::move(operators), Random(random_seed), mutate::Workpiece(model),
      mutate::SeedValues(model, std::move(inputs), leeway, runtime_fallback(runtime.pool()))});
  state_->first = state_->find();
}

MutantChain::~MutantChain() = default;

void MutantChain::grow() {
  State::Found found = state_->first ? *std::exchange(state_->first, {}) : state_->find();
  commit(found.change, state_->piece);
  state_->mutations.push_back(std::move(found.mutation));
}

int64_t MutantChain::length() const { return std::ssize(state_->mutations); }

Case MutantChain::mutant() const {
  return mutate::with_mutant(state_->base, model(), state_->mutations);
}

const Model& MutantChain::model() const { return state_->piece.model(); }

}  // namespace ulpine
