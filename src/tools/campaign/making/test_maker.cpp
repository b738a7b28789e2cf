#include "tools/campaign/making/test_maker.h"

#include <algorithm>
#include <array>
#include "base/error.h"
#include "base/home.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/folders/case_io.h"
#include "tools/campaign/making/configuration.h"
#include "tools/campaign/making/program_tests.h"
#include "tools/campaign/store/digest.h"
#include "tools/programs/program_case.h"

namespace ulpine {
namespace {

// A test's choices each have a stream of their own, so that none shifts another.
enum Stream : uint8_t { kParent, kModel, kConfiguration, kKind };

constexpr double kVariedShare = 0.2;
// A varied program is made from its oldest ancestor on, so a line of descent must be short.
constexpr size_t kMostAncestors = 6;
constexpr int kParentDraws = 4;
// The record of such a test says what it is.
constexpr std::array kNotedKinds = {TestKind::programs, TestKind::blocks, TestKind::fused};
// A block takes as long as five other tests.
constexpr double kBlockShare = 0.01;
constexpr double kFusedShare = 0.03;
constexpr double kProgramShare = 0.85;
constexpr double kTirShare = 0.4;
constexpr int64_t kPackTurns = 32;
constexpr double kCorpusShare = 0.5;
constexpr double kNearMissShare = 0.55;
// IR costs about half a test.
constexpr double kObservedShare = 0.125;
constexpr size_t kMostRemembered = 256;

Random stream_of(const CampaignPlan& plan, int64_t number, Stream stream) {
  const auto [seed, own_number] = plan.origin_of(number);
  return Random(mix(mix(seed, own_number), stream));
}

int64_t program_seed(const CampaignPlan& plan, int64_t number) {
  return stream_of(plan, number, kModel).between(0, kMostTests);
}

bool takes_tir(const BackendSpec& backend) { return kTvmScript.runs_on(backend.name); }

// Only Inductor's time goes to starting a compilation. That of TVM and IREE goes to each kernel.
int64_t pack_turns_of(const CampaignPlan& plan) {
  const JudgingRequest& judging = plan.judging;
  if (plan.backends.size() != 1 || !compiles_cxx(plan.backends.front()) || plan.baseline ||
      plan.coverage || judging.against || judging.inside == LookInside::always) {
    return 1;
  }
  if (plan.kind == TestKind::graphs || plan.kind == TestKind::near_misses) return kPackTurns;
  // There, most of the turns go to programs.
  return plan.kind == TestKind::all ? 2 * kPackTurns : 1;
}

FuzzTest without_program(const TestMaker::Recipe& recipe) {
  return {.record = {.number = recipe.number, .parent = recipe.parent},
          .ancestors = recipe.ancestors};
}

Case case_of(const Generated& generated, uint64_t seed) {
  Case test_case{.subject = onnx_subject(*generated.model), .judging = {.seed = seed}};
  for (const std::vector<Data>& inputs : generated.input_sets) {
    Sample& sample =
        test_case.samples.emplace_back(Sample{.number = std::ssize(test_case.samples)});
    for (size_t i = 0; i < inputs.size(); ++i) {
      sample.given.values[generated.model->graph.inputs[i].name] = inputs[i];
    }
  }
  return test_case;
}

}  // namespace

bool can_be_varied(const TestRecord& test) {
  return test.note.empty() || (test.is_program() && takes_tir(parse_spec(test.backend)));
}

// Large tensors are a seed's weights, and their beginning tells them apart.
int64_t checksum_of(const Case& test_case) {
  constexpr size_t kReadBytes = 256;
  uint64_t sum = 0;
  const auto add = [&](const Tensor& tensor) {
    if (!tensor) return;
    sum = digest({tensor.data<char>(), std::min(tensor.byte_size(), kReadBytes)},
                 mix(sum, tensor.size()));
  };
  for (const Node& node : test_case.subject->graph().nodes) {
    sum = digest(node.op, mix(sum, node.attributes.size()));
    for (const std::string& name : node.inputs) sum = digest(name, sum);
  }
  for (const Initializer& weight : test_case.subject->graph().initializers) add(weight.value);
  for (const auto& [name, value] : test_case.samples.front().given.values) add(value.tensor);
  return static_cast<int64_t>(sum);
}

TestMaker::TestMaker(Store& store, Runtime& runtime, const Trust& trust)
    : store_(store),
      runtime_(runtime),
      plan_(store.plan()),
      pack_turns_(pack_turns_of(plan_)),
      generate_(generate_options(plan_)),
      trust_(trust) {
  generate_.one_opset = pack_turns_ > 1;
  if (!plan_.corpus.empty()) corpus_.emplace(with_home(plan_.corpus), generate_);
  if (plan_.kind != TestKind::mutants) return;
  seed_ = load_case(store.folder() / kSeedFolder, {}, trust,
                    [](Case& stored) { stored.backends.clear(); });
}

TestMaker::Recipe TestMaker::recipe(int64_t number, std::span<const int64_t> kept) {
  Random random = stream_of(plan_, number, kParent);
  TestRecord record{.number = number};
  const TestKind kind = draw_kind(number);
  if (kind != TestKind::all) record.note = name_of(kind);
  Random configuration = stream_of(plan_, number, kConfiguration);
  const bool may_vary = record.is_program() ? takes_tir(draw_backend(configuration))
                                            : kind == TestKind::all && plan_.kind == kind;
  if (may_vary && !kept.empty() && random.uniform() < kVariedShare)
    record.parent = draw_parent(record.is_program(), kept, random);
  return recipe(record);
}

// Models and programs are kept side by side, and each varies only its like.
int64_t TestMaker::draw_parent(bool of_program, std::span<const int64_t> kept,
                               Random& random) const {
  for (int draws = 0; draws < kParentDraws; ++draws) {
    const int64_t parent = kept[random.between(0, std::ssize(kept) - 1)];
    if (stored(parent).is_program() != of_program) continue;
    if (!of_program || line_of(parent).size() <= kMostAncestors) return parent;
  }
  return -1;
}

TestRecord TestMaker::stored(int64_t number) const {
  const std::optional<TestRecord> record = store_.test(number);
  if (!record) store_.database().fail(fmt::format("test {} is missing", number));
  return *record;
}

std::vector<int64_t> TestMaker::line_of(int64_t number) const {
  std::vector<int64_t> seeds;
  for (int64_t at = number; at >= 0 && seeds.size() <= kMostAncestors; at = stored(at).parent)
    seeds.insert(seeds.begin(), program_seed(plan_, at));
  return seeds;
}

TestMaker::Recipe TestMaker::recipe(const TestRecord& recorded) {
  Recipe recipe{.number = recorded.number, .parent = recorded.parent, .backend = recorded.backend};
  for (const TestKind kind : kNotedKinds) {
    if (recorded.note == name_of(kind)) recipe.kind = kind;
  }
  if (seed_) recipe.mutant = mutant(recorded.number);
  if (recorded.is_program()) {
    recipe.ancestors = line_of(recorded.parent);
  } else if (recorded.parent >= 0) {
    recipe.base = generated(recorded.parent);
  }
  return recipe;
}

// Without recursion, as a line of descent may be long.
std::shared_ptr<const Generated> TestMaker::generated(int64_t number) {
  if (parents_.size() > kMostRemembered) parents_.clear();
  std::vector<TestRecord> line;
  for (int64_t at = number; at >= 0 && !parents_.contains(at); at = line.back().parent)
    line.push_back(stored(at));
  for (; !line.empty(); line.pop_back()) {
    const TestRecord& test = line.back();
    const Recipe recipe{test.number, test.parent,
                        test.parent >= 0 ? parents_.at(test.parent) : nullptr};
    parents_[test.number] = std::make_shared<Generated>(generate(recipe));
  }
  return parents_.at(number);
}

Case TestMaker::mutant(int64_t number) {
  const int64_t chain = number / plan_.chain_length;
  const int64_t length = number % plan_.chain_length + 1;
  if (chain != chain_number_ || chain_->length() > length) {
    chain_ = std::make_unique<MutantChain>(*seed(), parse_mutation_method(plan_.method),
                                           plan_.seed + chain, runtime_, plan_.reads.operators);
    chain_number_ = chain;
  }
  while (chain_->length() < length) chain_->grow();
  return chain_->mutant();
}

Generated TestMaker::generate(const Recipe& recipe) const {
  Random random = stream_of(plan_, recipe.number, kModel);
  if (recipe.kind != TestKind::all) return generate_block(random, recipe.kind == TestKind::fused);
  std::optional<Generated> result;
  if (recipe.base) {
    result = vary(*recipe.base, random, generate_);
  } else if (corpus_ && (plan_.kind == TestKind::near_misses || random.uniform() < kCorpusShare)) {
    result = corpus_->draw(random);
  } else if (plan_.kind == TestKind::near_misses ||
             (plan_.kind == TestKind::all && random.uniform() < kNearMissShare)) {
    result = generate_near_miss(random, generate_);
  }
  return result ? std::move(*result) : generate_graph(random, generate_);
}

const BackendSpec& TestMaker::draw_backend(Random& random) const {
  return plan_.backends[random.between(0, std::ssize(plan_.backends) - 1)];
}

TestKind TestMaker::draw_kind(int64_t number) const {
  if (plan_.has_only_programs()) return TestKind::programs;
  if (std::ranges::count(kNotedKinds, plan_.kind) > 0) return plan_.kind;
  if (plan_.kind != TestKind::all || plan_.backends.empty()) return TestKind::all;
  Random configuration = stream_of(plan_, number, kConfiguration);
  const BackendSpec& backend = draw_backend(configuration);
  Random random = stream_of(plan_, number, kKind);
  const double share = takes_tir(backend) ? kTirShare : kProgramShare;
  if (random.uniform() < share && obstacle_to_programs(plan_, backend).empty())
    return TestKind::programs;
  if (!generate_.ops.empty() || !generate_.dtypes.empty() || generate_.last_opset != 0)
    return TestKind::all;
  if (random.uniform() < kBlockShare) return TestKind::blocks;
  return backend.name == "ort" && random.uniform() < kFusedShare ? TestKind::fused : TestKind::all;
}

void TestMaker::add_program(FuzzTest& test, const BackendSpec& backend, const BackendSpec& maker,
                            bool hasty) const {
  const Language* language = language_for_tests(backend);
  if (language == nullptr) store_.database().fail("a program is recorded for another backend");
  const int64_t number = test.record.number;
  const int64_t seed = program_seed(plan_, number);
  const Slice program =
      programs_.generate(tracer_for(*language, {&maker, 1}, tracer_limits(runtime_), seed),
                         size_for(backend, plan_.generate), hasty, test.ancestors);
  test.test_case = case_of_program(program, {backend}, plan_.origin_of(number).first);
  apply_judging(plan_.judging, test.test_case);
  test.record.checksum = static_cast<int64_t>(digest(program.subject->text()));
}

bool TestMaker::tries_program(FuzzTest& test, bool hasty) const {
  try {
    add_program(test, parse_spec(test.record.backend), test.base, hasty);
    return true;
  } catch (const InputError&) {
    test.record.outcome = "invalid";
  } catch (const Unsupported&) {
    test.record.outcome = "invalid";
  }
  return false;
}

bool TestMaker::restore(FuzzTest& test) const { return tries_program(test, false); }

FuzzTest TestMaker::make(const Recipe& recipe) const {
  if (recipe.kind == TestKind::programs) {
    FuzzTest test = without_program(recipe);
    const BackendSpec backend = parse_spec(recipe.backend);
    const auto given = std::ranges::find(trust_.given, backend.name, &BackendSpec::name);
    if (given == trust_.given.end()) trust_.require(backend);
    try {
      add_program(test, backend, given == trust_.given.end() ? backend : *given, false);
    } catch (const Unsupported& lack) {
      refuse("test {} cannot be judged: {}", recipe.number, lack.what());
    }
    return test;
  }
  FuzzTest test{.test_case = recipe.mutant
                                 ? *recipe.mutant
                                 : case_of(generate(recipe), plan_.origin_of(recipe.number).first)};
  if (!recipe.mutant) apply_judging(plan_.judging, test.test_case);
  test.record = {
      .number = recipe.number, .parent = recipe.parent, .checksum = checksum_of(test.test_case)};
  return test;
}

FuzzTest TestMaker::make_new(const Recipe& recipe) const {
  const bool is_program = recipe.kind == TestKind::programs;
  FuzzTest test = is_program ? without_program(recipe) : make(recipe);
  if (recipe.kind != TestKind::all) test.record.note = name_of(recipe.kind);
  if (plan_.backends.empty()) return test;
  const bool is_packed = pack_turns_ > 1 && recipe.kind == TestKind::all;
  const int64_t alike = is_packed ? pack_turns_ * plan_.shards : 1;
  Random random = stream_of(plan_, recipe.number / alike * alike, kConfiguration);
  test.base = draw_backend(random);
  // The IR of a pack would not tell which test did something new.
  test.wants_ir = is_program ? takes_tir(test.base)
                             : plan_.kind == TestKind::all && recipe.kind == TestKind::all &&
                                   !is_packed && random.uniform() < kObservedShare;
  test.wants_coverage = plan_.coverage;
  test.test_case.backends = {test.base};
  if (plan_.vary_configuration) {
    const Description& description = runtime_.pool().describe(test.base);
    BackendSpec& spec = test.test_case.backends.front();
    spec = (is_program ? vary_for_program : vary_configuration)(spec, description, random);
    if (!is_program && !plan_.baseline) spec = mostly_quick(spec, description, random);
  }
  test.record.backend = to_string(test.test_case.backends.front());
  if (plan_.baseline) {
    BackendSpec varied = test.test_case.backends.front();
    std::erase_if(varied.options, [&](const auto& option) {
      return std::ranges::count(test.base.options, option) > 0;
    });
    test.baseline = configured_like(varied, *plan_.baseline, runtime_.pool());
  }
  if (is_program) tries_program(test, true);
  return test;
}

}  // namespace ulpine
