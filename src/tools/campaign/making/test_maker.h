#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/stored_spec.h"
#include "frontends/program/generator.h"
#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/campaign/making/corpus.h"
#include "tools/campaign/store/store.h"
#include "tools/mutate/chain.h"

namespace ulpine {

struct FuzzTest {
  TestRecord record;                    // as yet without an outcome
  Case test_case;                       // has one backend, unless a converter is tested
  BackendSpec base;                     // that of the plan, which the case's varies
  std::optional<BackendSpec> baseline;  // varied alike
  std::vector<int64_t> ancestors;       // of a program: the seeds of those that it varies
  bool wants_ir = false;
  bool wants_coverage = false;
};

// Gives the test of any number, which follows from the plan and from what the store has recorded.
class TestMaker {
 public:
  // Throws InputError for a campaign of mutants whose folder lacks the seed, or whose seed is
  // held against a backend that `trust` does not allow; and if the corpus is gone.
  TestMaker(Store& store, Runtime& runtime, const Trust& trust);

  const CampaignPlan& plan() const { return plan_; }
  // The models among so many tests in a row have one configuration, and share a compilation.
  int64_t pack_turns() const { return pack_turns_; }
  // Null unless the tests are mutants.
  const Case* seed() const { return seed_ ? &*seed_ : nullptr; }

  // A new test may vary one of `kept`. From one thread; make() may then be called from any.
  struct Recipe {
    int64_t number = 0;
    int64_t parent = -1;
    std::shared_ptr<const Generated> base;
    std::optional<Case> mutant;
    TestKind kind = TestKind::all;  // unless it is a program or a block
    std::string backend;            // that a recorded test ran on
    std::vector<int64_t> ancestors;
  };
  Recipe recipe(int64_t number, std::span<const int64_t> kept);
  Recipe recipe(const TestRecord& recorded);

  // Throws InputError if a program cannot be made, or its backend is not trusted.
  FuzzTest make(const Recipe& recipe) const;
  // Draws the backend and its configuration too. One that cannot be made has the outcome "invalid".
  FuzzTest make_new(const Recipe& recipe) const;
  // For a new test that has let go of its program. Says whether it has that again.
  bool restore(FuzzTest& test) const;

 private:
  Generated generate(const Recipe& recipe) const;
  std::shared_ptr<const Generated> generated(int64_t number);
  TestRecord stored(int64_t number) const;
  int64_t draw_parent(bool of_program, std::span<const int64_t> kept, Random& random) const;
  // The seeds of a program and of those that it varies, the oldest first. None for -1.
  std::vector<int64_t> line_of(int64_t number) const;
  Case mutant(int64_t number);
  const BackendSpec& draw_backend(Random& random) const;
  TestKind draw_kind(int64_t number) const;
  // The second spec has the Python that makes it.
  void add_program(FuzzTest& test, const BackendSpec& backend, const BackendSpec& maker,
                   bool hasty) const;
  bool tries_program(FuzzTest& test, bool hasty) const;

  Store& store_;
  Runtime& runtime_;
  CampaignPlan plan_;
  int64_t pack_turns_;
  GenerateOptions generate_;
  Trust trust_;
  mutable ProgramGenerator programs_;
  std::map<int64_t, std::shared_ptr<const Generated>> parents_;
  std::optional<Corpus> corpus_;
  std::optional<Case> seed_;
  std::unique_ptr<MutantChain> chain_;
  int64_t chain_number_ = -1;
};

// Where a campaign of mutants keeps its seed, as a saved case.
inline constexpr std::string_view kSeedFolder = "seed";

// Graphs, near misses and TIR can; other programs, blocks and mutants cannot.
bool can_be_varied(const TestRecord& test);

int64_t checksum_of(const Case& test_case);

}  // namespace ulpine
