#include "tools/compare/compare.h"

#include <algorithm>

#include "base/error.h"
#include "judge/exercise/exercise.h"
#include "judge/fallback.h"
#include "judge/trial.h"
#include "reference/coverage.h"
#include "tools/compare/edge_values.h"
#include "tools/compare/walk.h"

namespace ulpine::diff {
namespace {

constexpr int64_t kWeightsOfALargeModel = 1 << 20;
constexpr int64_t kSamplesOfASmallModel = 8;
constexpr int64_t kSamplesOfALargeModel = 3;
// Each costs a run of the model from that layer on.
constexpr size_t kEffectsInASmallModel = 64;
constexpr size_t kEffectsInALargeModel = 5;
// A second run fills the cores while the first converts or allocates. Each holds all of its values.
constexpr int kMostRunsAtOnce = 2;

bool is_large(const Graph& graph) {
  int64_t weights = 0;
  for (const Initializer& weight : graph.initializers) weights += weight.value.size();
  return weights >= kWeightsOfALargeModel;
}

class Comparer {
 public:
  Comparer(Case test_case, const Subject& b, const Settings& settings, Runtime& runtime)
      : case_(std::move(test_case)),
        settings_(settings),
        a_(*case_.subject, runtime_fallback(runtime.pool())),
        b_(b, runtime_fallback(runtime.pool())),
        interface_(pair_interfaces(a_.graph(), b_.graph(), settings.a_name, settings.b_name)),
        large_(is_large(a_.graph())),
        overlap_(large_ ? std::min(runtime.overlap(), kMostRunsAtOnce) : 1) {
    for (Sample& sample : case_.samples)
      adopt_sizes(a_.graph(), b_.graph(), interface_, sample.given);
    result_.notes = interface_.notes;
    if (!large_ || has_routes(a_.model())) exercise(case_, runtime);
    for (const std::string& route : case_.unreached) {
      result_.notes.push_back("not compared, as no inputs were found that reach it: " + route);
    }
  }

  Comparison run() {
    const size_t own = case_.samples.size();
    const bool generates = !missing_inputs(a_.model(), case_.samples.front().given).empty();
    const int64_t usual = large_ ? kSamplesOfALargeModel : kSamplesOfASmallModel;
    const size_t count = std::max<size_t>(own, !generates              ? 0
                                               : settings_.samples > 0 ? settings_.samples
                                                                       : usual);
    int64_t number = std::ranges::max(case_.samples, {}, &Sample::number).number;
    for (size_t i = 0; i < count && (settings_.all || result_.differences.empty()); ++i) {
      settings_.on_sample(i, count);
      if (i < own) {
        add_measured(case_.samples[i]);
      } else {
        add_further({++number, case_.samples[i % own].given}, (i - own) % 2 == 0);
      }
    }
    return finish();
  }

 private:
  Comparison walk_on(const Sample& sample, std::span<const Data> inputs, bool measures) const {
    const std::vector<Data> of_b =
        naming(settings_.b_name, [&] { return inputs_for(b_.graph(), interface_, inputs); });
    const size_t effects =
        settings_.effects.value_or(large_ ? kEffectsInALargeModel : kEffectsInASmallModel);
    const WalkSettings settings{.seed = mix(case_.judging.seed, sample.number),
                                .all = settings_.all,
                                .measures = measures,
                                .effects = result_.samples == 0 ? effects : 0,
                                .overlap = overlap_};
    return naming(settings_.a_name, [&] {
      try {
        return walk(a_, b_, interface_, inputs, of_b, settings);
      } catch (const InputError& error) {
        throw about_sample(error, case_, sample);
      }
    });
  }

  void note(std::string text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(std::move(text));
  }

  void add_difference(Difference difference, const Sample& sample) {
    difference.sample = sample.number;
    const auto is_known = [&](const Difference& known) {
      return known.b.value == difference.b.value;
    };
    if (std::ranges::none_of(result_.differences, is_known))
      result_.differences.push_back(std::move(difference));
  }

  void add_measured(const Sample& sample) {
    const auto inputs = naming(settings_.a_name, [&] { return inputs_of(case_, sample); });
    Comparison more = walk_on(sample, inputs, true);
    ++result_.samples;
    for (Difference& difference : more.differences) add_difference(std::move(difference), sample);
    for (std::string& text : more.notes) note(std::move(text));
    if (result_.measured_samples++ == 0) {
      result_.outputs = std::move(more.outputs);
      result_.layers = std::move(more.layers);
      return;
    }
    for (size_t i = 0; i < more.outputs.size(); ++i) {
      OutputLoss& output = result_.outputs[i];
      const OutputLoss& added = more.outputs[i];
      output.verdict = std::max(output.verdict, added.verdict);
      if (output.problem.empty()) output.problem = added.problem;
      if (output.loss && added.loss) *output.loss += *added.loss;
      output.agreement += added.agreement;
    }
    std::map<std::string_view, LayerLoss*> layers;
    for (LayerLoss& layer : result_.layers) layers.try_emplace(layer.b, &layer);
    for (const LayerLoss& added : more.layers) {
      LayerLoss* layer = layers[added.b];
      if (layer == nullptr || layer->a != added.a) continue;
      layer->loss += added.loss;
      layer->own += added.own;
      layer->elements += added.elements;
      layer->clipped += added.clipped;
    }
  }

  // These inputs are our idea, so neither model is blamed for being too narrow for them.
  void add_further(Sample sample, bool with_edges) {
    Comparison more;
    try {
      const uint64_t seed = mix(case_.judging.seed, sample.number);
      for (auto& [name, draw] : sample.given.draws) draw.sample = with_edges ? 0 : sample.number;
      std::vector<Data> inputs =
          generate_inputs(a_.model(), sample.given, seed, with_edges ? 0 : sample.number);
      Random random(seed);
      if (with_edges) add_edge_values(a_.model(), sample.given, random, inputs);
      more = walk_on(sample, inputs, false);
    } catch (const InputError&) {
      return;
    }
    ++result_.samples;
    for (Difference& difference : more.differences) {
      if (difference.verdict == Verdict::wrong) {
        add_difference(std::move(difference), sample);
      } else if (result_.differences.empty()) {
        note(fmt::format("B overflows at \"{}\" on inputs of another scale, or with edge values",
                         difference.b.value));
      }
    }
    for (size_t i = 0; i < more.outputs.size(); ++i) {
      if (more.outputs[i].verdict == Verdict::wrong) result_.outputs[i].verdict = Verdict::wrong;
    }
  }

  Comparison finish() {
    for (OutputLoss& output : result_.outputs) {
      if (const auto& limit = settings_.max_error; limit && output.loss) {
        const double allowed = limit->amount * (limit->relative ? output.loss->largest : 1);
        output.too_lossy = output.loss->max_abs_error > allowed;
      }
      if (output.too_lossy && !is_finding(output.verdict)) output.verdict = Verdict::wrong;
      result_.verdict = std::max(result_.verdict, output.verdict);
    }
    const auto has_numbers = [](const OutputLoss& output) {
      return output.loss && output.loss->numbers > 0;
    };
    if (result_.verdict == Verdict::ok && std::ranges::none_of(result_.outputs, has_numbers)) {
      result_.verdict = Verdict::inconclusive;
      note("no output has a finite element, so nothing was compared");
    }
    std::ranges::set_union(a_.trusted_nodes(), b_.trusted_nodes(),
                           std::back_inserter(result_.trusted_nodes));
    if (!settings_.all && result_.differences.size() > 1) result_.differences.resize(1);
    return std::move(result_);
  }

  Case case_;
  const Settings& settings_;
  Side a_;
  Side b_;
  Interface interface_;
  bool large_;
  int overlap_;
  Comparison result_;
};

}  // namespace

Comparison compare(Case test_case, const Subject& b, const Settings& settings, Runtime& runtime) {
  return Comparer(std::move(test_case), b, settings, runtime).run();
}

}  // namespace ulpine::diff
