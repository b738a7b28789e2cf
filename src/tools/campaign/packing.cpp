#include "tools/campaign/packing.h"

#include <algorithm>
#include <map>
#include <span>

#include "backend/runner.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/names.h"
#include "ir/types.h"

namespace ulpine {
namespace {

struct Member {
  FuzzTest test;
  std::vector<std::vector<Data>> input_sets;
  Attempt* result;
};

void append_copy(Graph& pack, Graph graph, std::span<const Data> inputs, std::string prefix) {
  Renaming{std::move(prefix)}.apply(graph);
  for (size_t i = 0; i < inputs.size(); ++i) graph.inputs[i].type = type_of(inputs[i]);
  for (ValueInfo& output : graph.outputs) output.type.shape.reset();
  for (Node& node : graph.nodes) {
    node.name.clear();
    node.index = std::ssize(pack.nodes);
    pack.nodes.push_back(std::move(node));
  }
  std::ranges::move(graph.inputs, std::back_inserter(pack.inputs));
  std::ranges::move(graph.outputs, std::back_inserter(pack.outputs));
  std::ranges::move(graph.initializers, std::back_inserter(pack.initializers));
}

// It has a copy of a model for each set of inputs, as other shapes would be compiled anew anyway.
Observation observe_together(std::span<const Member> members, Runtime& runtime) {
  const Case& first = members.front().test.test_case;
  Model pack{.graph = {.name = "pack"},
             .opsets = first.subject->model().opsets,
             .ir_version = first.subject->model().ir_version};
  std::vector<Data> all_inputs;
  int copies = 0;
  for (const Member& member : members) {
    for (const std::vector<Data>& inputs : member.input_sets) {
      append_copy(pack.graph, member.test.test_case.subject->graph(), inputs,
                  fmt::format("t{}_", copies++));
      std::ranges::copy(inputs, std::back_inserter(all_inputs));
    }
  }
  try {
    validate_model(pack);
  } catch (const InputError&) {
    return {.verdict = Verdict::error};
  }
  return observe(*onnx_subject(std::move(pack)), all_inputs, first.backends.front(),
                 runtime.pool());
}

void judge_members(std::span<const Member> members, const Observation& whole, Runtime& runtime) {
  auto next = whole.outputs.begin();
  for (const Member& member : members) {
    std::vector<Observation> own(member.input_sets.size(), {.placement = whole.placement});
    for (Observation& seen : own) {
      const auto start = next;
      next += std::ssize(member.test.test_case.subject->graph().outputs);
      seen.outputs.assign(start, next);
    }
    *member.result = attempt_observed(member.test, std::move(own), runtime);
    if (member.result->failed()) *member.result = attempt(member.test, runtime);
  }
}

// A model that cannot be compiled is found by halving.
void attempt_members(std::span<const Member> members, Runtime& runtime) {
  if (members.size() == 1) {
    *members.front().result = attempt(members.front().test, runtime);
    return;
  }
  const Observation whole = observe_together(members, runtime);
  if (whole.verdict == Verdict::ok) {
    judge_members(members, whole, runtime);
  } else {
    attempt_members(members.first(members.size() / 2), runtime);
    attempt_members(members.subspan(members.size() / 2), runtime);
  }
  for (const Member& member : members) {
    member.result->backend_seconds +=
        (whole.compile_seconds + whole.run_seconds) / static_cast<double>(members.size());
  }
}

// What the backend lacks would sink the pack, and shows at once without optimisation.
bool runs_unoptimised(const Member& member, Runtime& runtime) {
  const Case& test_case = member.test.test_case;
  const BackendSpec& backend = test_case.backends.front();
  return std::ranges::all_of(
      runtime.pool().run(unoptimised(backend, runtime.pool().describe(backend)), *test_case.subject,
                         member.input_sets),
      [](const Observation& seen) { return seen.verdict == Verdict::ok; });
}

}  // namespace

std::vector<Attempt> attempt_packed(std::vector<FuzzTest> tests, Runtime& runtime) {
  std::vector<Attempt> results(tests.size());
  std::map<Opsets, std::vector<Member>> packs;
  for (size_t i = 0; i < tests.size(); ++i) {
    Member member{.test = std::move(tests[i]), .result = &results[i]};
    const Case& test_case = member.test.test_case;
    for (const Sample& sample : test_case.samples)
      member.input_sets.push_back(inputs_of(test_case, sample));
    if (const Model& model = test_case.subject->model();
        !model.functions && runs_unoptimised(member, runtime)) {
      packs[model.opsets].push_back(std::move(member));
    } else {
      results[i] = attempt(std::move(member.test), runtime);
    }
  }
  for (const auto& [opsets, members] : packs) attempt_members(members, runtime);
  return results;
}

}  // namespace ulpine
