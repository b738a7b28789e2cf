#include "tools/keep_f32/keep_f32.h"

#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/shapes.h"
#include "judge/fallback.h"
#include "reference/reference.h"
#include "tools/keep_f32/distance.h"
#include "tools/keep_f32/mixer.h"
#include "tools/keep_f32/splicer.h"
#include "tools/precision/measure.h"

namespace ulpine::precision {
namespace {

// Generated inputs stand for others, on which the same choice does a little worse.
constexpr double kHeadroom = 0.8;
// A run for each node would take quadratic time. Each phase gets that up to 362 nodes, and beyond
// them as many runs as make this many runs of a node.
constexpr size_t kMostNodeRuns = 1 << 17;
constexpr size_t kLeastRuns = 48;

bool has_finite(const Tensor& tensor) {
  return tensor && std::ranges::any_of(tensor.to_doubles(),
                                       [](double value) { return std::isfinite(value); });
}

struct InputSet {
  std::vector<Data> inputs;
  std::vector<Data> exact;
  Trace trace;  // of the last choice that met the limit
};

class Chooser {
 public:
  Chooser(Mixture& mixer, ErrorLimit limit, Runtime& runtime)
      : mixer_(mixer),
        nodes_(mixer_.model().graph.nodes),
        limit_(limit),
        fallback_(runtime_fallback(runtime.pool())),
        kept_(nodes_.size(), true) {
    for (size_t place = 0; place < nodes_.size(); ++place) {
      if (mixer_.role(place) != Mixture::Role::untouched) order_.push_back(place);
    }
  }

  InputSet prepare(std::vector<Data> inputs) const {
    std::vector<Data> exact = run_reference(mixer_.model(), inputs, fallback_).outputs;
    return {std::move(inputs), std::move(exact)};
  }

  void add(std::vector<Data> inputs) {
    InputSet& set = sets_.emplace_back(prepare(std::move(inputs)));
    set.trace = simulate(mixer_.mixed(kept_), set.inputs, fallback_);
  }

  // Tries each node alone in its narrow form. Where there are too many for that, it tries groups,
  // and spends its runs on splitting the most harmful.
  void rank(const ShowProgress& show) {
    std::vector<size_t> free;
    std::map<size_t, double> harm;
    for (const size_t place : order_) {
      if (mixer_.role(place) == Mixture::Role::free) free.push_back(place);
      note_loss(place, nullptr);
      harm[place] = -1;
    }
    using Group = std::span<const size_t>;
    std::multimap<double, Group, std::greater<>> groups;
    size_t runs = 0;
    const auto try_group = [&](Group group) {
      show(fmt::format("ranking: run {} of {}", ++runs, std::min(most_runs(), free.size())));
      const double effect = try_narrow(group);
      // Errors add as squares do.
      for (const size_t place : group) harm[place] = effect / std::sqrt(group.size());
      if (group.size() > 1) groups.emplace(effect, group);
    };
    const size_t size = free.size() <= most_runs() ? 1 : 2 * free.size() / most_runs() + 1;
    for (size_t first = 0; first < free.size(); first += size)
      try_group(Group(free).subspan(first, std::min(size, free.size() - first)));
    while (!groups.empty() && runs < most_runs()) {
      const Group group = groups.extract(groups.begin()).mapped();
      try_group(group.first(group.size() / 2));
      try_group(group.subspan(group.size() / 2));
    }
    for (const size_t place : free) {
      if (losses_[place].overflows || losses_[place].reads_overflow) harm[place] = HUGE_VAL;
    }
    std::ranges::stable_sort(order_, std::greater(), [&](size_t place) { return harm[place]; });
  }

  // Keeps the fewest of the most harmful that will do, and then lets go of each that it can.
  void choose(double target, const ShowProgress& show) {
    size_t enough = order_.size();
    for (size_t too_few = 0; too_few < enough;) {
      const size_t count = (too_few + enough) / 2;
      show(fmt::format("keeping {} nodes", count));
      if (adopt(first(count), target)) {
        enough = count;
      } else {
        too_few = count + 1;
      }
    }
    let_go(target, show);
  }

  std::vector<bool> first(size_t count) const {
    std::vector<bool> kept(nodes_.size());
    for (size_t i = 0; i < count; ++i) kept[order_[i]] = true;
    return kept;
  }

  double error(const std::vector<bool>& kept, std::span<const InputSet> sets) {
    const Model model = mixer_.mixed(kept);
    double worst = 0;
    for (const InputSet& set : sets) worst = std::max(worst, error_of(run(model, set), set).most);
    return worst;
  }

  void keep_none() { kept_ = first(0); }
  const std::vector<bool>& kept() const { return kept_; }
  const std::vector<InputSet>& sets() const { return sets_; }

  void report(MixedPrecision& result) {
    for (const size_t place : order_) {
      result.nodes.push_back(losses_[place]);
      result.nodes.back().kept = kept_[place] || losses_[place].fixed;
    }
    result.error = error(kept_, sets_);
    result.model = mixer_.mixed(kept_);
    validate_model(result.model);
  }

 private:
  // Nothing if rounding has made a shape or an index invalid.
  std::optional<Trace> run(const Model& model, const InputSet& set) const {
    try {
      return simulate(model, set.inputs, fallback_, set.trace);
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  Distance error_of(const std::optional<Trace>& trace, const InputSet& set) const {
    return trace ? distance(trace->outputs, set.exact, limit_.relative)
                 : Distance{HUGE_VAL, HUGE_VAL};
  }

  bool adopt(const std::vector<bool>& kept, double target) {
    const Model model = mixer_.mixed(kept);
    std::vector<Trace> traces;
    for (InputSet& set : sets_) {
      std::optional<Trace> trace = run(model, set);
      if (error_of(trace, set).most > target) {
        // The hardest set goes first, so that most failures take one run.
        std::swap(set, sets_.front());
        return false;
      }
      traces.push_back(std::move(*trace));
    }
    for (size_t i = 0; i < traces.size(); ++i) sets_[i].trace = std::move(traces[i]);
    kept_ = kept;
    return true;
  }

  size_t most_runs() const { return std::max(kLeastRuns, kMostNodeRuns / order_.size()); }

  // One node at a time, until none can go; or several at once, if there are too many for that.
  void let_go(double target, const ShowProgress& show) {
    const size_t allowed = order_.size() <= most_runs() ? SIZE_MAX : most_runs();
    size_t runs = 0;
    std::set<size_t> needed;  // the nodes that could not go alone from the present choice
    for (bool shrunk = true; std::exchange(shrunk, false) && runs < allowed;) {
      std::vector<size_t> held;
      for (const size_t place : std::views::reverse(order_)) {
        if (kept_[place] && !losses_[place].fixed) held.push_back(place);
      }
      show(fmt::format("keeping {} nodes", held.size()));
      const size_t size = held.size() / allowed + 1;
      for (size_t first = 0; first < held.size(); first += size, ++runs) {
        if (size == 1 && !needed.insert(held[first]).second) continue;
        std::vector<bool> fewer = kept_;
        for (size_t i = first; i < std::min(first + size, held.size()); ++i) fewer[held[i]] = false;
        if (!adopt(fewer, target)) continue;
        shrunk = true;
        needed.clear();
      }
    }
  }

  // Without a run in which it was narrow alone, its errors are not known.
  NodeLoss& note_loss(size_t place, const Trace* alone) {
    std::vector<const Trace*> wide;
    wide.reserve(sets_.size());
    for (const InputSet& set : sets_) wide.push_back(&set.trace);
    NodeLoss& loss = losses_[place] = mixer_.loss_of(place, wide, alone);
    loss.fixed = mixer_.role(place) == Mixture::Role::fixed;
    if (alone == nullptr) loss.own_error = loss.effect = NAN;
    return loss;
  }

  // Gives the typical error of the outputs, which ranks more steadily than the largest.
  double try_narrow(std::span<const size_t> places) {
    std::vector<bool> kept = kept_;
    for (const size_t place : places) kept[place] = false;
    const std::optional<Trace> trace = run(mixer_.mixed(kept), sets_.front());
    const Distance effect = error_of(trace, sets_.front());
    if (places.size() == 1) {
      NodeLoss& loss = note_loss(places.front(), trace ? &*trace : nullptr);
      if (!trace) loss.own_error = HUGE_VAL;
      loss.effect = effect.most;
    }
    return effect.typical;
  }

  Mixture& mixer_;
  const std::vector<Node>& nodes_;
  ErrorLimit limit_;
  Fallback fallback_;
  std::vector<bool> kept_;
  std::vector<size_t> order_;
  std::map<size_t, NodeLoss> losses_;
  std::vector<InputSet> sets_;
};

BackendError run_on(const BackendSpec& backend, const MixedPrecision& result,
                    std::span<const InputSet> sets, Runtime& runtime) {
  const Description& description = runtime.pool().describe(backend);
  BackendError found{to_string(backend), description.product, description.version};
  std::vector<std::vector<Data>> inputs;
  inputs.reserve(sets.size());
  for (const InputSet& set : sets) inputs.push_back(set.inputs);
  const std::vector<Observation> observations = runtime.pool().run(
      backend, *onnx_subject(result.model), inputs,
      result.dtype ? options_to_see_widening(backend, *result.dtype) : RunOptions());
  found.note = widening_note(observations.front());
  if (result.dtype && free_to_use(backend, *result.dtype) != backend)
    found.note = "it is held to float32";
  for (size_t i = 0; i < sets.size(); ++i) {
    found.verdict = observations[i].verdict;
    found.message = observations[i].message;
    if (found.verdict != Verdict::ok) return found;
    found.error = std::max(
        found.error, distance(observations[i].outputs, sets[i].exact, result.limit.relative).most);
  }
  if (found.error > result.limit.amount) found.verdict = Verdict::wrong;
  return found;
}

// `result` has the type and the limit.
MixedPrecision search(const Case& test_case, Mixture& mixture, MixedPrecision result,
                      int64_t samples, Runtime& runtime, const ShowProgress& show) {
  const ErrorLimit limit = result.limit;
  const Model& model = test_case.subject->model();
  const GivenInputs& first = test_case.samples.front().given;
  const bool generates = !missing_inputs(model, first).empty();
  result.samples = std::max(std::ssize(test_case.samples), generates ? samples : 0);
  const auto inputs = [&](int64_t i) {
    return generate_inputs(model, test_case.samples[i % test_case.samples.size()].given,
                           test_case.judging.seed + i);
  };

  Chooser chooser(mixture, limit, runtime);
  for (int64_t i = 0; i < result.samples; ++i) chooser.add(inputs(i));
  const auto has_answer = [](const InputSet& set) {
    return std::ranges::any_of(set.exact, [](const Data& output) {
      return has_finite(output.tensor) || std::ranges::any_of(output.items, has_finite);
    });
  };
  if (std::ranges::none_of(chooser.sets(), has_answer)) {
    throw InputError("on these inputs no output is finite, so there is no error to measure",
                     "give others with --input");
  }
  result.inputs = chooser.sets().front().inputs;
  result.exact = chooser.sets().front().exact;
  chooser.rank(show);
  result.narrow_error = chooser.error(chooser.first(0), chooser.sets());
  if (result.narrow_error <= limit.amount) {
    chooser.keep_none();
  } else if (chooser.error(chooser.kept(), chooser.sets()) <= limit.amount) {
    chooser.choose(limit.amount * (generates ? kHeadroom : 1), show);
  }
  chooser.report(result);
  if (generates) {
    const InputSet unseen = chooser.prepare(inputs(result.samples));
    result.held_out_error = chooser.error(chooser.kept(), {&unseen, 1});
  }
  for (const BackendSpec& backend : test_case.backends) {
    result.backends.push_back(run_on(backend, result, chooser.sets(), runtime));
  }
  return result;
}

bool has_choices(const Mixture& mixture) {
  return std::ranges::any_of(
      std::views::iota(size_t{0}, mixture.model().graph.nodes.size()),
      [&](size_t place) { return mixture.role(place) != Mixture::Role::untouched; });
}

}  // namespace

MixedPrecision keep_f32(const Case& test_case, DType dtype, ErrorLimit limit, int64_t samples,
                        Runtime& runtime, const ShowProgress& show) {
  Mixer mixer(test_case.subject->model(), dtype);
  if (!has_choices(mixer)) refuse("none of its nodes computes with float32");
  return search(test_case, mixer, {dtype, limit}, samples, runtime, show);
}

MixedPrecision keep_float(const Case& test_case, const Subject& quantised, const ModelNames& names,
                          ErrorLimit limit, int64_t samples, Runtime& runtime,
                          const ShowProgress& show) {
  show("pairing the two models");
  Splicer splicer(test_case, quantised, names, runtime);
  if (!has_choices(splicer)) {
    throw InputError(fmt::format("{} quantises no node of {}", names.quantised, names.original),
                     "name the float model first, and then the quantised one");
  }
  return naming(names.original, [&] {
    return search(test_case, splicer, {.limit = limit}, samples, runtime, show);
  });
}

}  // namespace ulpine::precision
