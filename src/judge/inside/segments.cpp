#include "judge/inside/segments.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "frontends/program/program_subject.h"
#include "ir/names.h"
#include "ir/operator_table.h"
#include "judge/trust/trust.h"
#include "oracle/comparison.h"
#include "reference/engine/context.h"

namespace ulpine {
namespace {

// A variance that is spelled out in nodes, and that a compiler may fuse, spans this many.
constexpr int kDeepestFusion = 4;
// A value that proves nothing lengthens the next segment. So many in a row will not end well.
constexpr int kMostUnprovenInARow = 16;
// Times the share of an output that may be undecided.
constexpr double kCancellingAllowance = 5;

class Segments {
 public:
  Segments(const Subject& subject, std::span<const Data> inputs, NamedValues seen,
           const OracleSettings& settings)
      : graph_(subject.graph()),
        program_(as_program(subject)),
        slicer_(subject),
        values_(std::move(seen)),
        settings_(settings) {
    for (const Node& node : graph_.nodes) {
      Names shown;
      std::ranges::copy_if(node.outputs, std::back_inserter(shown),
                           [&](const std::string& name) { return values_.contains(name); });
      for (const std::string& name : shown) makers_[name] = &node;
      if (shown.size() == 1 && is_drawn(subject, shown[0])) {
        proven_.insert(shown[0]);
        result_.takes_draws = true;
        continue;
      }
      if (!shown.empty()) targets_.push_back(std::move(shown));
    }
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph_.inputs[i].name] = inputs[i];
  }

  SegmentsJudgement run(const std::set<std::string>& settled) {
    std::vector<int> times_computed(graph_.nodes.size());
    Names sharing;  // values whose segments would compute the same products again and again
    for (const Names& names : targets_) {
      if (std::ranges::all_of(names, [&](const auto& name) { return settled.contains(name); })) {
        for (const std::string& name : names) rely_on(name, /*is_exact=*/false);
        continue;
      }
      const NodeSet nodes = segment_of(names);
      if (std::ranges::any_of(nodes, [&](size_t node) { return times_computed[node] > 1; }) &&
          std::ranges::all_of(names, [&](const auto& name) { return is_output(name); })) {
        sharing.insert(sharing.end(), names.begin(), names.end());
        continue;
      }
      for (const size_t node : nodes)
        times_computed[node] += is_product(graph_.nodes[node]) ? 1 : 0;
      if (!take(names, nodes)) return finish();
    }
    if (!sharing.empty()) take(sharing, segment_of(sharing));
    return finish();
  }

  std::map<std::string, OutputJudgement> run_to_the_end() {
    for (const Names& names : targets_) {
      for (const OutputJudgement& value : judge_leniently(names, segment_of(names)).outputs) {
        result_.outputs.emplace(value.name, value);
        if (value.problem.empty()) prove(value);
      }
    }
    return std::move(result_.outputs);
  }

 private:
  bool is_output(const std::string& name) const {
    return std::ranges::count(graph_.outputs, name, &ValueInfo::name) > 0;
  }

  bool has_product(const NodeSet& nodes) const {
    return std::ranges::any_of(nodes, [&](size_t node) { return is_product(graph_.nodes[node]); });
  }

  NodeSet segment_of(const Names& names, const std::set<std::string>& ignored = {}) const {
    return slicer_.ancestors(names, [&](const std::string& name) {
      return proven_.contains(name) && !ignored.contains(name) &&
             std::ranges::count(names, name) == 0;
    });
  }

  // A compiler may compute a reader without the value that it shows, as (a W) s from a (W s), or a
  // variance without the centred values. But it cannot do without an integer.
  NodeSet longer_segment(const Names& names, const NodeSet& nodes) const {
    std::set<std::string> ignored;
    Names frontier = slicer_.needs(nodes);
    for (int depth = 0; depth < kDeepestFusion; ++depth) {
      for (const std::string& name : std::exchange(frontier, {})) {
        if (!proven_.contains(name) || trusted_.contains(name) ||
            !makes_only_floats(*makers_.at(name)))
          continue;
        const NodeSet before = segment_of({name});
        const bool multiplies = has_product(before);
        if ((multiplies && depth > 0) || !ignored.insert(name).second || multiplies) continue;
        std::ranges::move(slicer_.needs(before), std::back_inserter(frontier));
      }
    }
    return segment_of(names, ignored);
  }

  bool makes_only_floats(const Node& node) const {
    return std::ranges::all_of(node.outputs, [&](const std::string& name) {
      const auto type = graph_.types.find(name);
      return type != graph_.types.end() && is_float(type->second.dtype) &&
             size_of(type->second.dtype) > 1;
    });
  }

  // With all that it takes to judge it, so that it may outlive the walk.
  struct Segment {
    Slice part;
    std::vector<Data> got;
    OracleSettings settings;

    Judgement judge(const Leeway& leeway) const {
      OracleSettings chosen = settings;
      chosen.leeway = leeway;
      try {
        Judgement judgement =
            Oracle(part.subject->model(), part.inputs, std::move(chosen)).judge(got);
        withdraw_blame_for_trusted(part.subject->graph(), judgement);
        return judgement;
      } catch (const InputError&) {
        // An undecided element before it may be no valid index.
        return {.verdict = Verdict::inconclusive};
      }
    }
  };

  Segment cut_out(const Names& names, const NodeSet& nodes) const {
    Segment segment{slicer_.cut(nodes, names, values_), {}, settings_};
    for (const ValueInfo& input : segment.part.subject->graph().inputs) {
      if (rounded_.contains(input.name)) segment.settings.rounded_inputs.push_back(input.name);
    }
    for (const std::string& name : names) segment.got.push_back(values_.at(name));
    return segment;
  }

  WrongPart wrong_part(const Names& names, const NodeSet& nodes, const Judgement& wrong) const {
    Segment segment = cut_out(names, nodes);
    segment.settings.hasty = true;
    return {segment.part.subject, wrong.outputs,
            [segment](const Leeway& leeway) { return segment.judge(leeway); }};
  }

  Judgement judge_leniently(const Names& names, const NodeSet& nodes) const {
    Judgement judgement = cut_out(names, nodes).judge(settings_.leeway);
    if (judgement.verdict != Verdict::wrong) return judgement;
    const NodeSet longer = longer_segment(names, nodes);
    if (longer.size() == nodes.size()) return judgement;
    Judgement again = cut_out(names, longer).judge(settings_.leeway);
    return again.verdict == Verdict::wrong ? judgement : again;
  }

  // As behind a sharp softmax, where no tap can narrow the band. Those elements are within it, and
  // the others show that the value is not garbage.
  bool is_gradient_that_partly_cancels(const OutputJudgement& value, const NodeSet& nodes) const {
    if (program_ == nullptr || !program_->trace().probed.contains(value.name) ||
        !is_all_rounding(value)) {
      return false;
    }
    Segment segment = cut_out({value.name}, nodes);
    const double usual = settings_.max_undecided;
    segment.settings.max_undecided = std::max(usual, std::min(kCancellingAllowance * usual, 0.5));
    return segment.judge(settings_.leeway).verdict == Verdict::ok;
  }

  void note(std::string text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(std::move(text));
  }

  // Says whether to go on.
  bool take(const Names& names, const NodeSet& nodes) {
    Judgement judgement = judge_leniently(names, nodes);
    for (std::string& text : judgement.notes) note(std::move(text));
    ++unproven_in_a_row_;
    for (OutputJudgement& value : judgement.outputs) {
      if (value.verdict == Verdict::wrong && (value.problem.empty() || is_output(value.name))) {
        const Node& maker = *makers_.at(value.name);
        std::vector<int64_t> indices;
        for (const size_t node : nodes) indices.push_back(graph_.nodes[node].index);
        result_.wrong = wrong_part(names, nodes, judgement);
        result_.shadows = judgement.shadows;
        result_.provisional = judgement.provisional;
        result_.inside.first_wrong = {maker.label(), maker.op, maker.index,
                                      nodes,         indices,  std::move(value)};
        return false;
      }
      if (!judgement.trusted_nodes.empty()) trusted_.insert(value.name);
      result_.disputes_trust |= rests_on_trust(value);
      if (value.verdict == Verdict::ok || rests_on_trust(value)) {
        prove(value);
      } else if (is_gradient_that_partly_cancels(value, nodes)) {
        prove(value);
        note("inner gradients that partly cancel to their rounding are taken as they are");
      }
      if (is_output(value.name)) result_.outputs.emplace(value.name, value);
    }
    return unproven_in_a_row_ < kMostUnprovenInARow;
  }

  void prove(const OutputJudgement& value) {
    const Tensor& tensor = values_.at(value.name).tensor;
    if (value.detectable != 0 && tensor && is_float(tensor.dtype()))
      sharpness_.push_back(value.detectable_relative);
    rely_on(value.name, value.detectable == 0);
  }

  void rely_on(const std::string& name, bool is_exact) {
    unproven_in_a_row_ = 0;
    proven_.insert(name);
    const Tensor& tensor = values_.at(name).tensor;
    if (is_exact || !tensor || !is_float(tensor.dtype())) return;
    const bool narrow = Context{.leeway = settings_.leeway}.format(tensor.dtype()).narrow();
    if (narrow && size_of(tensor.dtype()) > 1) rounded_.insert(name);
  }

  SegmentsJudgement finish() {
    result_.inside.faithful = true;
    for (const auto& [name, maker] : makers_) {
      result_.inside.values += !is_output(name) || is_read(graph_, name) ? 1 : 0;
    }
    std::ranges::sort(sharpness_);
    if (!sharpness_.empty()) result_.inside.detectable_relative = sharpness_[sharpness_.size() / 2];
    return std::move(result_);
  }

  const Graph& graph_;
  const ProgramSubject* program_;
  Slicer slicer_;
  NamedValues values_;
  const OracleSettings& settings_;
  std::vector<Names> targets_;  // by node, in the order of the graph
  std::map<std::string, const Node*> makers_;
  std::set<std::string> proven_;
  std::set<std::string> rounded_;  // of those, the 16-bit values that are not exact
  std::set<std::string> trusted_;  // and those whose segment has a trusted node
  std::vector<double> sharpness_;
  int unproven_in_a_row_ = 0;
  SegmentsJudgement result_;
};

}  // namespace

bool is_all_rounding(const OutputJudgement& output) {
  return output.verdict == Verdict::inconclusive && output.undecided_reasons.size() == 1 &&
         output.undecided_reasons.front().reason == kAllRounding;
}

bool is_drawn(const Subject& subject, const std::string& value) {
  const ProgramSubject* program = as_program(subject);
  return program != nullptr && program->trace().drawn.contains(value);
}

SegmentsJudgement judge_segments(const Subject& subject, std::span<const Data> inputs,
                                 NamedValues seen, const OracleSettings& settings,
                                 const std::set<std::string>& settled) {
  return Segments(subject, inputs, std::move(seen), settings).run(settled);
}

std::map<std::string, OutputJudgement> judge_each_output(const Subject& subject,
                                                         std::span<const Data> inputs,
                                                         std::span<const Data> got,
                                                         const OracleSettings& settings) {
  return Segments(subject, inputs, outputs_by_name(subject.graph(), got), settings)
      .run_to_the_end();
}

}  // namespace ulpine
