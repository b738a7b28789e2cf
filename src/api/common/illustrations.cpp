#include "api/common/illustrations.h"

#include <algorithm>

#include "base/error.h"
#include "frontends/onnx/model_io.h"
#include "judge/assessment.h"
#include "judge/judge.h"
#include "tools/campaign/program_findings.h"
#include "views/page/extras.h"
#include "views/report.h"

namespace ulpine {
namespace {

constexpr int kMostPassedPictures = 4;
constexpr int kMostFailedPictures = 24;
// An ok verdict took a few shadow runs, and its band would take them all.
constexpr int64_t kMostWeightsIfOk = 32'000'000;
constexpr size_t kMostGraphs = 200;
constexpr int64_t kProgressPoints = 200;
constexpr int64_t kTestsReadAtOnce = 10'000;

// `model` is as the document names it.
std::string illustrate(const std::string& model, const Case& test_case, const BackendTrial& trial,
                       Runtime& runtime) {
  const auto sample = std::ranges::find(test_case.samples, trial.sample, &Sample::number);
  if (sample == test_case.samples.end() || trial.judgement.outputs.empty())
    return picture_of(model, trial, {});
  try {
    int64_t weights = 0;
    for (const Initializer& weight : test_case.subject->graph().initializers)
      weights += weight.value.size();
    if (trial.verdict() == Verdict::ok && !trial.tolerance && weights > kMostWeightsIfOk) {
      refuse("nothing is wrong, and for a model this large they would take minutes");
    }

    const auto assessment = assessment_of(test_case, trial, runtime);
    return picture_of(model, trial, {assessment->observation.outputs, assessment->accepted()});
  } catch (const std::runtime_error& error) {
    return picture_of(model, trial, {.problem = error.what()});
  }
}

// A reduced model may have lost the suspect's name, but it keeps its operator.
std::vector<size_t> place_of(const Graph& graph, const std::string& op, const std::string& label) {
  const std::vector<Node>& nodes = graph.nodes;
  std::vector<size_t> places;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].op != op) continue;
    if (nodes[i].label() == label) return {i};
    places = {i};
  }
  return places;
}

std::string finding_graph(const Store& store, const Finding& finding) {
  if (program_in(store.folder() / finding.path()))
    return missing_graph("it is a program, which its report.md shows");
  try {
    const Model model = load_model(store.folder() / finding.path() / "model.onnx");
    // Reduction cuts a model off at its suspect.
    const size_t nodes = model.graph.nodes.size();
    return graph_of(model.graph, nodes > 0 ? std::vector{nodes - 1} : std::vector<size_t>());
  } catch (const std::runtime_error& error) {
    return missing_graph(error.what());
  }
}

std::vector<TestCounts> progress_of(Store& store) {
  const int64_t total = store.totals().tests;
  const int64_t step = std::max<int64_t>(total / kProgressPoints, 1);
  TestCounts counts;
  std::vector<TestCounts> points = {counts};
  for (std::vector<TestRecord> tests = store.tests_from(0, kTestsReadAtOnce); !tests.empty();
       tests = store.tests_from(tests.back().number + 1, kTestsReadAtOnce)) {
    for (const TestRecord& test : tests) {
      counts.failed += test.finding.empty() ? 0 : 1;
      counts.kept += test.kept ? 1 : 0;
      ++counts.tests;
      if (counts.tests % step == 0 || counts.tests == total) points.push_back(counts);
    }
  }
  return points;
}

}  // namespace

bool Gallery::admits(const BackendTrial& trial) {
  if (trial.judgement.outputs.empty()) return false;
  const std::scoped_lock lock(mutex_);
  return trial.verdict() == Verdict::ok ? passed_++ < kMostPassedPictures
                                        : failed_++ < kMostFailedPictures;
}

void Gallery::add(const std::string& model, const Case& test_case,
                  std::vector<BackendTrial>& trials, Runtime& runtime) {
  const Report report{.models = {{model, trials}}};
  for (const Group& group : groups_of(report)) {
    if (!admits(group.worst())) continue;
    std::string picture = illustrate(model, test_case, group.worst(), runtime);
    const std::scoped_lock lock(mutex_);
    extras_.pictures.push_back(std::move(picture));
  }
  for (BackendTrial& trial : trials) trial.assessment.reset();
}

PageExtras bisect_extras(const BisectReport& report, const Case& test_case, Runtime& runtime) {
  PageExtras extras;
  for (const Bisection& search : report.searches) {
    Case judged = test_case;
    judged.samples = search.samples;
    extras.pictures.push_back(illustrate(report.model, judged, search.trials.front(), runtime));
    for (const Suspect& suspect : search.suspects) {
      extras.graphs.push_back(graph_of(search.subject->graph(), suspect.group));
    }
  }
  return extras;
}

PageExtras reduce_extras(const ReduceReport& report, Runtime& runtime) {
  if (!report.reduction) return {};
  const Reduction& reduction = *report.reduction;
  const Graph& graph = reduction.test_case.subject->graph();
  const Node suspect = reduction.suspect.value_or(Node());
  return {{illustrate(report.folder, reduction.test_case, reduction.failure, runtime)},
          {graph_of(graph, place_of(graph, suspect.op, suspect.label()))}};
}

PageExtras campaign_extras(Store& store) {
  PageExtras extras{.progress = progress_of(store)};
  for (const Finding& finding : store.findings()) {
    if (extras.graphs.size() < kMostGraphs) extras.graphs.push_back(finding_graph(store, finding));
  }
  return extras;
}

}  // namespace ulpine
