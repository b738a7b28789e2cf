#include "tools/keep_f32/keep_f32.h"

#include <map>
#include <ranges>

#include "base/error.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/shapes.h"
#include "judge/fallback.h"
#include "reference/reference.h"
#include "tools/keep_f32/mixer.h"
#include "tools/keep_f32/simulate.h"
#include "tools/precision/measure.h"

namespace ulpine::precision {
namespace {

// Generated inputs stand for others, on which the same choice does a little worse.
constexpr double kHeadroom = 0.8;

struct Distance {
  double most = 0;
  double typical = 0;  // root mean square, relative to that of the exact values
};

Distance distance(const Tensor& got, const Tensor& exact, bool relative) {
  if (!got || got.shape() != exact.shape()) return {HUGE_VAL, HUGE_VAL};
  const std::vector<double> a = got.to_doubles();
  const std::vector<double> b = exact.to_doubles();
  double most = 0, largest = 0, errors = 0, squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(b[i])) continue;
    if (!std::isfinite(a[i])) return {HUGE_VAL, HUGE_VAL};
    most = std::max(most, std::abs(a[i] - b[i]));
    largest = std::max(largest, std::abs(b[i]));
    errors += (a[i] - b[i]) * (a[i] - b[i]);
    squares += b[i] * b[i];
  }
  if (most == 0) return {};
  return {relative ? most / largest : most, std::sqrt(errors / squares)};
}

Distance distance(std::span<const Data> got, std::span<const Data> exact, bool relative) {
  Distance worst;
  const auto take = [&](const Tensor& a, const Tensor& b) {
    const Distance own = distance(a, b, relative);
    worst = {std::max(worst.most, own.most), std::max(worst.typical, own.typical)};
  };
  for (size_t i = 0; i < exact.size(); ++i) {
    if (exact[i].tensor) take(got[i].tensor, exact[i].tensor);
    for (size_t k = 0; k < exact[i].items.size(); ++k) {
      take(k < got[i].items.size() ? got[i].items[k] : Tensor(), exact[i].items[k]);
    }
  }
  return worst;
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  if (tensor.dtype() != DType::f32) return largest;
  for (const float value : std::span(tensor.data<float>(), tensor.size())) {
    if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
  }
  return largest;
}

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
  Chooser(const Model& model, DType dtype, ErrorLimit limit, Runtime& runtime)
      : mixer_(model, dtype),
        nodes_(mixer_.model().graph.nodes),
        grid_(dtype),
        limit_(limit),
        fallback_(runtime_fallback(runtime.pool())),
        kept_(nodes_.size(), true) {
    for (size_t place = 0; place < nodes_.size(); ++place) {
      if (mixer_.role(place) != Mixer::Role::untouched) order_.push_back(place);
    }
    if (order_.empty()) refuse("none of its nodes computes with float32");
  }

  InputSet prepare(std::vector<Data> inputs) const {
    std::vector<Data> exact = run_reference(mixer_.model(), inputs, fallback_).outputs;
    return {std::move(inputs), std::move(exact)};
  }

  void add(std::vector<Data> inputs) {
    InputSet& set = sets_.emplace_back(prepare(std::move(inputs)));
    set.trace = simulate(mixer_.mixed(kept_), set.inputs, fallback_);
  }

  // Tries each node alone in 16 bits.
  void rank(const std::function<void(std::string_view)>& show) {
    std::map<size_t, double> harm;
    for (const size_t place : order_) {
      show(fmt::format("node {} of {} in 16 bits", harm.size() + 1, order_.size()));
      NodeLoss& loss = losses_[place] = range_of(nodes_[place]);
      loss.fixed = mixer_.role(place) == Mixer::Role::fixed;
      harm[place] = loss.fixed ? -1 : try_alone(place, loss);
      if (!loss.fixed && (loss.overflows || loss.reads_overflow)) harm[place] = HUGE_VAL;
    }
    std::ranges::stable_sort(order_, std::greater(), [&](size_t place) { return harm[place]; });
  }

  // Keeps the fewest of the most harmful that will do, and then lets go of each that it can.
  void choose(double target, const std::function<void(std::string_view)>& show) {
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
    for (bool shrunk = true; std::exchange(shrunk, false);) {
      for (const size_t place : std::views::reverse(order_)) {
        if (!kept_[place] || losses_[place].fixed) continue;
        show(fmt::format("keeping {} nodes",
                         std::ranges::count_if(order_, [&](size_t i) { return kept_[i]; })));
        std::vector<bool> fewer = kept_;
        fewer[place] = false;
        shrunk |= adopt(fewer, target);
      }
    }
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

  double largest_in(const std::string& name) {
    const auto [entry, is_new] = largest_.try_emplace(name, 0);
    for (size_t i = 0; is_new && !name.empty() && i < sets_.size(); ++i) {
      entry->second =
          std::max(entry->second, largest_finite(sets_[i].trace.values.at(name).tensor));
    }
    return entry->second;
  }

  NodeLoss range_of(const Node& node) {
    NodeLoss loss{node.label(), node.op, node.index};
    const auto& weights = mixer_.model().graph.initializers;
    for (const std::string& name : node.outputs)
      loss.largest = std::max(loss.largest, largest_in(name));
    for (const std::string& name : node.inputs) {
      if (std::ranges::count(weights, name, &Initializer::name) != 0) {
        loss.largest = std::max(loss.largest, largest_in(name));
      } else {
        loss.reads_overflow |= std::isinf(grid_.round(largest_in(name)));
      }
    }
    loss.overflows = !loss.reads_overflow && std::isinf(grid_.round(loss.largest));
    return loss;
  }

  // Gives the typical error of the outputs, which ranks more steadily than the largest.
  double try_alone(size_t place, NodeLoss& loss) {
    std::vector<bool> kept = kept_;
    kept[place] = false;
    const InputSet& set = sets_.front();
    const std::optional<Trace> trace = run(mixer_.mixed(kept), set);
    loss.own_error = trace ? 0 : HUGE_VAL;
    for (const std::string& name : nodes_[place].outputs) {
      if (!trace || name.empty()) continue;
      const std::string narrow = mixer_.narrow_name(name);
      const Data& own = trace->values.at(trace->values.contains(narrow) ? narrow : name);
      loss.own_error = std::max(loss.own_error,
                                distance({&own, 1}, {&set.trace.values.at(name), 1}, true).typical);
    }
    const Distance effect = error_of(trace, set);
    loss.effect = effect.most;
    return effect.typical;
  }

  Mixer mixer_;
  const std::vector<Node>& nodes_;
  FloatGrid grid_;
  ErrorLimit limit_;
  Fallback fallback_;
  std::vector<bool> kept_;
  std::vector<size_t> order_;
  std::map<size_t, NodeLoss> losses_;
  std::map<std::string, double> largest_;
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
      backend, *onnx_subject(result.model), inputs, options_to_see_widening(backend, result.dtype));
  found.note = widening_note(observations.front());
  if (free_to_use(backend, result.dtype) != backend) found.note = "it is held to float32";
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

}  // namespace

MixedPrecision keep_f32(const Case& test_case, DType dtype, ErrorLimit limit, int64_t samples,
                        Runtime& runtime, const std::function<void(std::string_view)>& show) {
  const Model& model = test_case.subject->model();
  const GivenInputs& first = test_case.samples.front().given;
  const bool generates = !missing_inputs(model, first).empty();
  MixedPrecision result{dtype, limit};
  result.samples = std::max(std::ssize(test_case.samples), generates ? samples : 0);
  const auto inputs = [&](int64_t i) {
    return generate_inputs(model, test_case.samples[i % test_case.samples.size()].given,
                           test_case.judging.seed + i);
  };

  Chooser chooser(model, dtype, limit, runtime);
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

}  // namespace ulpine::precision
