#include "judge/inside/taps.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "base/memory.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "process/process.h"

namespace ulpine {
namespace {

constexpr int kQuickTries = 12;
constexpr int kThoroughTries = 48;
// Enough for all classes at once, and then for each grade that is seldom fused.
constexpr int kTriesAtAnyCost = 4;
// After those, no further compilation is begun after this.
constexpr double kQuickSeconds = 30;
constexpr double kThoroughSeconds = 180;
constexpr int kMostSearches = 4;
constexpr size_t kMostTappedBytes = size_t{1} << 30;
// A run that this changes is not faithful.
constexpr RunOptions kTappedRun{.may_move_weights = true};
// Where two plain runs differ, a tapped one may differ by this many times as much.
constexpr double kTimesOwnDifference = 2;

// Compilers fuse by patterns, so values that stand between the same operators are faithful or not
// together. A transformer of any depth has a few dozen such classes.
struct TapClass {
  int fusibility = 0;  // a grade of how likely its values are to lie inside a fusion
  Names values;
};

int fusibility_of(const Node& maker, const std::vector<const Node*>& readers, DType dtype) {
  const auto starts_a_kernel = [](const Node* node) {
    return is_kind(*node, OpKind::product) || is_kind(*node, OpKind::integer_product) ||
           is_kind(*node, OpKind::pool);
  };
  if (is_kind(maker, OpKind::quantization)) return is_float(dtype) ? 3 : 0;
  if (std::ranges::any_of(readers, starts_a_kernel)) return 0;
  // What several nodes read is mostly stored anyway.
  if (readers.size() > 1) return 1;
  return is_kind(maker, OpKind::move) || is_kind(*readers[0], OpKind::move) ? 2 : 3;
}

// A program shows a gradient only through a probe in its forward pass, which may change both.
bool needs_probe(const Node& maker) { return maker.name.find(", backward") != std::string::npos; }

// Past the budget of memory, each class keeps an even share of its values.
void thin_out(std::vector<TapClass>& classes, double bytes) {
  const double budget = static_cast<double>(std::min(kMostTappedBytes, memory_limit() / 8));
  if (bytes <= budget) return;
  for (auto& [fusibility, values] : classes) {
    double credit = 0;
    std::erase_if(values, [&](const std::string&) {
      credit += budget / bytes;
      const bool stays = credit >= 1;
      credit -= stays ? 1 : 0;
      return !stays;
    });
  }
  std::erase_if(classes, [](const TapClass& each) { return each.values.empty(); });
}

std::vector<TapClass> tap_classes(const Subject& subject, std::span<const Data> inputs,
                                  const Names& needed = {}) {
  const Graph& graph = subject.graph();
  const Slicer slicer(subject);
  const auto types = infer_types(subject.model(), inputs);
  std::map<std::string_view, std::vector<const Node*>> readers;
  for (const Node& node : graph.nodes) {
    if (is_kind(node, OpKind::measure)) continue;
    for (const std::string& name : node.inputs) readers[name].push_back(&node);
  }
  for (const ValueInfo& output : graph.outputs) readers.erase(output.name);
  readers.erase("");

  std::vector<TapClass> classes;
  TapClass first;
  std::map<std::string, size_t> places;
  double bytes = 0;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const auto read = readers.find(name);
      const auto type = types.find(name);
      if (read == readers.end() || type == types.end() || slicer.is_fixed(name) ||
          !graph.types.contains(name)) {
        continue;
      }
      const DType dtype = type->second.dtype;
      if (dtype == DType::undefined || type->second.sequence || type->second.optional) continue;
      if (std::ranges::count(needed, name) > 0) {
        first.values.push_back(name);
        continue;
      }
      const int probe = needs_probe(node) ? 1 : 0;
      std::set<std::string_view> ops;
      for (const Node* reader : read->second) ops.insert(reader->op);
      const auto [place, fresh] = places.try_emplace(
          fmt::format("{} {} {} {}", node.op, name_of(dtype), fmt::join(ops, " "), probe),
          classes.size());
      if (fresh) classes.push_back({2 * fusibility_of(node, read->second, dtype) + probe});
      classes[place->second].values.push_back(name);
      bytes += static_cast<double>(size_of(dtype)) *
               static_cast<double>(element_count(static_shape(type->second).value_or(Shape())));
    }
  }
  thin_out(classes, bytes);
  if (!first.values.empty()) classes.insert(classes.begin(), std::move(first));
  std::ranges::stable_sort(classes, {}, &TapClass::fusibility);
  return classes;
}

// The largest of any float element. Infinite if anything else differs.
double difference(std::span<const Data> first, std::span<const Data> second) {
  double largest = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    if (fingerprint(first.subspan(i, 1)) == fingerprint(second.subspan(i, 1))) continue;
    const Tensor& a = first[i].tensor;
    const Tensor& b = second[i].tensor;
    if (!a || !b || !is_float(a.dtype()) || a.shape() != b.shape()) return HUGE_VAL;
    for (int64_t at = 0; at < a.size(); ++at) {
      const double x = a.double_at(at);
      const double y = b.double_at(at);
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      largest = std::isnan(x - y) ? HUGE_VAL : std::max(largest, std::abs(x - y));
    }
  }
  return largest;
}

bool is_faithful(const Observation& seen, const Observation& plain) {
  if (seen.verdict != Verdict::ok || plain.verdict != Verdict::ok) return false;
  const double own =
      plain.second_outputs.empty() ? 0 : difference(plain.outputs, plain.second_outputs);
  const double allowed = std::isfinite(own) ? kTimesOwnDifference * own : 0;
  return difference(plain.outputs, seen.outputs) <= allowed;
}

NamedValues shown_by(const Subject& tapped, Observation seen, const Observation& plain) {
  NamedValues values;
  const std::vector<ValueInfo>& outputs = tapped.graph().outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    // A backend may hold an inner value in another type or layout, and so show it wrongly.
    const Tensor& tensor = seen.outputs[i].tensor;
    if (i >= plain.outputs.size() && (!tensor || tensor.dtype() != outputs[i].type.dtype)) continue;
    values[outputs[i].name] = std::move(seen.outputs[i]);
  }
  return values;
}

}  // namespace

NamedValues faithful_part(const Subject& tapped, Observation seen, const Observation& plain) {
  return is_faithful(seen, plain) ? shown_by(tapped, std::move(seen), plain) : NamedValues();
}

SubjectPtr with_taps(const Subject& subject, const Names& taps) {
  Model model = subject.model();
  for (const std::string& name : taps)
    model.graph.outputs.push_back({name, model.graph.types.at(name)});
  return subject.changed_to(std::move(model));
}

std::vector<Names> taps_to_try(const Subject& subject, std::span<const Data> inputs) {
  std::vector<Names> sets;
  int grade = -1;
  for (const auto& [fusibility, values] : tap_classes(subject, inputs)) {
    if (std::exchange(grade, fusibility) != fusibility)
      sets.push_back(sets.empty() ? Names() : sets.back());
    sets.back().insert(sets.back().end(), values.begin(), values.end());
  }
  std::ranges::reverse(sets);
  return sets;
}

Tapper::Tapper(SubjectPtr subject, BackendSpec backend, Runtime& runtime, bool thorough,
               std::vector<std::vector<Data>> earlier)
    : subject_(std::move(subject)),
      backend_(std::move(backend)),
      runtime_(runtime),
      thorough_(thorough),
      earlier_(std::move(earlier)) {}

NamedValues Tapper::faithful_values(std::span<const Data> inputs, const Observation& plain,
                                    const std::optional<Names>& needed) {
  if (!tapped_) return search(inputs, plain, needed);
  if (!*tapped_) return {};
  if (!runner_)
    runner_ = std::make_unique<Runner>(runtime_.pool(), backend_, **tapped_, kTappedRun);
  NamedValues values = faithful_part(**tapped_, runner_->run(inputs), plain);
  // A tap that changes a last bit in float32 may leave 16-bit outputs alone on most inputs.
  if (!values.empty() || searches_ == kMostSearches) return values;
  const SubjectPtr before = *tapped_;
  runner_.reset();
  values = search(inputs, plain, needed);
  if (values.empty()) tapped_ = before;
  return values;
}

// All classes at once, then each grade of fusibility, then halves of what is not faithful.
NamedValues Tapper::search(std::span<const Data> inputs, const Observation& plain,
                           const std::optional<Names>& needed) {
  using Classes = std::span<const TapClass>;
  const std::vector<TapClass> classes = tap_classes(*subject_, inputs, needed.value_or(Names()));
  had_candidates_ = !classes.empty();
  tapped_ = nullptr;
  ++searches_;
  std::deque<Classes> pending;
  std::ptrdiff_t whole_grades = 0;  // at its front
  if (had_candidates_) pending.emplace_back(classes);
  Names kept;
  NamedValues values;
  const Stopwatch clock;
  std::set<std::set<std::string>> asked;
  for (int tries = 0; tries < (thorough_ ? kThoroughTries : kQuickTries) && !pending.empty();) {
    const bool is_late = clock.seconds() > (thorough_ ? kThoroughSeconds : kQuickSeconds);
    if (is_late && tries >= (thorough_ || needed ? kTriesAtAnyCost : 1)) break;
    const Classes tried = pending.front();
    pending.pop_front();
    whole_grades -= whole_grades > 0 ? 1 : 0;
    Names taps = kept;
    for (const TapClass& each : tried)
      taps.insert(taps.end(), each.values.begin(), each.values.end());
    // Once one half is kept, the other would only make up the whole again.
    if (asked.emplace(taps.begin(), taps.end()).second) {
      ++tries;
      const SubjectPtr tapped = with_taps(*subject_, taps);
      Observation seen =
          Runner(runtime_.pool(), backend_, *tapped, kTappedRun).run_after(earlier_, inputs);
      if (seen.verdict == Verdict::timeout) break;
      if (is_faithful(seen, plain)) {
        kept = std::move(taps);
        values = shown_by(*tapped, std::move(seen), plain);
        tapped_ = tapped;
        continue;
      }
      if (seen.verdict == Verdict::ok && unfaithful_.empty())
        unfaithful_ = shown_by(*tapped, std::move(seen), plain);
    }
    if (tried.front().fusibility != tried.back().fusibility) {
      for (Classes rest = tried; !rest.empty(); rest = rest.subspan(pending.back().size())) {
        pending.push_back(
            rest.first(std::ranges::count(rest, rest.front().fusibility, &TapClass::fusibility)));
      }
      whole_grades = std::ssize(pending);
    } else if (tried.size() > 1) {
      // The largest parts of the most promising grade come first.
      for (const Classes part : {tried.first(tried.size() / 2), tried.subspan(tried.size() / 2)}) {
        const auto order = [](Classes each) { return each.front().fusibility; };
        pending.insert(std::ranges::upper_bound(pending.begin() + whole_grades, pending.end(),
                                                order(part), {}, order),
                       part);
      }
    }
  }
  return values;
}

}  // namespace ulpine
