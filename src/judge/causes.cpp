#include "judge/causes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "judge/standard.h"
#include "oracle/known_methods.h"

namespace ulpine {
namespace {

// A note is not worth a further run of a model with more weights and inputs than this.
constexpr int64_t kMostElementsForNotes = 1 << 18;
// Rounding spreads its errors: at most this share of them is a gain of the whole output.
constexpr double kMostGainOfNoise = 0.5;
// And it reaches at least this many of its own sigmas somewhere. Less is a smaller fault that the
// wider band merely hides.
constexpr double kLeastSigmasOfNoise = 0.2;
// A coarser way to compute reaches more than this share of the elements.
constexpr double kLeastShareReached = 0.02;
// TF32 loses up to 0.1% in each product, so hundreds in a row stay under this.
constexpr double kMostLossByTruncation = 0.5;

struct Shortcut {
  Leeway leeway;
  std::string_view what;
  std::string_view flag;
  std::string_view key;  // of a spec, that chooses it
  std::string_view off;
};

std::vector<Shortcut> shortcuts_for(const Graph& graph, const Leeway& given, bool ran_elsewhere) {
  std::vector<Shortcut> shortcuts;
  if (ran_elsewhere && given.platform == Platform::cpu) {
    shortcuts.push_back({given, "a GPU's functions or tensor cores", "--platform cuda"});
    shortcuts.back().leeway.platform = Platform::cuda;
    shortcuts.push_back({given, "a shader's functions", "--platform vulkan or webgpu"});
    shortcuts.back().leeway.platform = Platform::webgpu;
  }
  if (!given.narrow_accumulators && (has_type(graph, DType::f16) || has_type(graph, DType::bf16))) {
    shortcuts.push_back({given, "sums that are kept in 16 bits", "--narrow-accumulators"});
    shortcuts.back().leeway.narrow_accumulators = true;
  }
  if (given.precision != Precision::declared || !has_type(graph, DType::f32)) return shortcuts;
  // An error of a step is likelier a fault of the quantisation.
  const auto quantises = [](const Node& node) {
    return is_kind(node, OpKind::integer_product) || is_op(node, "QuantizeLinear");
  };
  if (any_node(graph, quantises)) return shortcuts;
  const auto narrowed = [&](Precision precision) {
    Leeway leeway = given;
    leeway.precision = precision;
    return leeway;
  };
  shortcuts.push_back({narrowed(Precision::tf32), "products in TF32 or float16", "--precision tf32",
                       "tf32", "off"});
  shortcuts.push_back({narrowed(Precision::f16), "float32 that is computed in float16",
                       "--precision f16", "precision", "f32"});
  shortcuts.push_back({narrowed(Precision::bf16), "float32 that is computed in bfloat16",
                       "--precision bf16", "precision", "f32"});
  return shortcuts;
}

bool errs_infinitely(const OutputJudgement& output) {
  return output.verdict == Verdict::wrong && std::isinf(output.max_abs_error);
}

// A single number cannot tell noise from a fault.
bool could_be_noise(const OutputJudgement& output) {
  if (output.verdict != Verdict::wrong) return true;
  if (!output.accuracy || errs_infinitely(output)) return false;
  const double relative = std::pow(10, -output.accuracy->sqnr_db / 20);
  return relative < 1 && std::abs(output.accuracy->gain_error) <= kMostGainOfNoise * relative;
}

bool could_be_truncation(const OutputJudgement& output) {
  const double gain = output.accuracy ? output.accuracy->gain_error : 0;
  return could_be_noise(output) || (gain < 0 && gain > -kMostLossByTruncation);
}

// As in one element or one channel.
bool is_local(const OutputJudgement& output) {
  if (output.verdict != Verdict::wrong) return true;
  if (output.pattern)
    return output.pattern->axis >= 0 && output.pattern->kind == Pattern::Kind::gain;
  return static_cast<double>(output.wrong) <
         kLeastShareReached * static_cast<double>(output.elements);
}

// A wider band may leave the wrong elements undecided, which explains nothing.
bool stays_decided(const OutputJudgement& before, const OutputJudgement& after) {
  return before.wrong == 0 || 2 * (after.undecided - before.undecided) < before.wrong;
}

std::string spelled(const Shortcut& shortcut, bool is_likely, const BackendSpec* backend) {
  const bool chosen = backend != nullptr && backend->options.contains(shortcut.key);
  return fmt::format(
      "the errors {} those of {}; {}{} allows it", is_likely ? "are" : "could be", shortcut.what,
      chosen ? fmt::format("{}={} turns that off, and ", shortcut.key, shortcut.off) : "",
      shortcut.flag);
}

// `stated` is the type that the backend says it computed float32 in.
std::string cause_of(const WrongPart& wrong, const Leeway& given, const BackendSpec* backend,
                     std::string_view stated) {
  if (given.is_strict()) {
    Leeway usual = given;
    usual.methods = kUsualMethods;
    const Judgement allowed = wrong.suppose(usual);
    if (allowed.verdict <= Verdict::inconclusive) {
      return fmt::format("{}; only --strict refuses that",
                         allowed.notes.empty() ? "a skipped 16-bit cast, or absolute error near 0"
                                               : allowed.notes.front());
    }
  }
  const bool noisy = std::ranges::all_of(wrong.outputs, could_be_noise);
  const bool too_small = std::ranges::all_of(wrong.outputs, could_be_truncation);
  const auto shortcuts = shortcuts_for(wrong.subject->graph(), given, backend == nullptr);
  const auto admitted =
      std::ranges::find(shortcuts, fmt::format("--precision {}", stated), &Shortcut::flag);
  if (admitted != shortcuts.end() && !std::ranges::all_of(wrong.outputs, is_local)) {
    const Judgement judgement = wrong.suppose(admitted->leeway);
    if (judgement.verdict == Verdict::ok &&
        std::ranges::equal(wrong.outputs, judgement.outputs, stays_decided)) {
      return spelled(*admitted, noisy, backend);
    }
  }
  for (const Shortcut& shortcut : shortcuts) {
    // A narrow sum stalls and a GPU truncates, neither of which is noise.
    const bool on_gpu = shortcut.leeway.platform != given.platform ||
                        (shortcut.leeway.precision == Precision::tf32 &&
                         (backend == nullptr || given.platform != Platform::cpu));
    const bool stalls = shortcut.leeway.narrow_accumulators != given.narrow_accumulators;
    const bool narrows = shortcut.leeway.precision != given.precision;
    if (narrows && std::ranges::all_of(wrong.outputs, is_local)) continue;
    if (on_gpu && std::ranges::any_of(wrong.outputs, errs_infinitely)) continue;
    if (!noisy && !stalls && !(on_gpu && too_small)) continue;
    const Judgement judgement = wrong.suppose(shortcut.leeway);
    const auto fills_band = [](const OutputJudgement& output) {
      return output.max_sigma >= kLeastSigmasOfNoise;
    };
    if (judgement.verdict != Verdict::ok || std::ranges::none_of(judgement.outputs, fills_band) ||
        !std::ranges::equal(wrong.outputs, judgement.outputs, stays_decided)) {
      continue;
    }
    return spelled(shortcut, noisy, backend);
  }
  return {};
}

bool is_small(const Model& model, std::span<const Data> inputs) {
  int64_t elements = 0;
  for (const Initializer& weight : model.graph.initializers) elements += weight.value.size();
  for (const Data& input : inputs) elements += input.tensor ? input.tensor.size() : 0;
  return elements <= kMostElementsForNotes;
}

}  // namespace

void name_causes(const SubjectPtr& subject, const BackendSpec* backend,
                 const std::optional<WrongPart>& segment, Assessment& assessment) {
  const Model& model = subject->model();
  Judgement& judgement = assessment.judgement;
  const Standard& standard = *assessment.standard;
  const Leeway& given = standard.settings().leeway;
  const std::string& stated = assessment.observation.placement.precision;
  if (judgement.verdict == Verdict::wrong && !judgement.is_wrong_only_inside()) {
    const auto suppose = [&](const Leeway& leeway) {
      return standard.suppose(leeway, assessment.observation.outputs);
    };
    judgement.cause = cause_of({subject, judgement.outputs, suppose}, given, backend, stated);
  }
  if (judgement.verdict == Verdict::wrong && judgement.cause.empty() && segment)
    judgement.cause = cause_of(*segment, given, backend, stated);
  if (judgement.verdict != Verdict::ok || !is_small(model, standard.inputs())) return;
  for (const KnownMethod method : {kSkippedCast, kAbsoluteTail}) {
    Leeway stricter = given;
    if (!stricter.allows(method) || !could_use(model, method)) continue;
    stricter.methods &= ~method;
    if (standard.suppose(stricter, assessment.observation.outputs).verdict == Verdict::wrong) {
      judgement.notes.push_back(notes_for(method).front());
    }
  }
}

}  // namespace ulpine
