#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backend/description.h"
#include "judge/judging_request.h"
#include "tools/generate/generate.h"

namespace ulpine {

inline constexpr int64_t kMostShards = 100'000;
inline constexpr int64_t kMostTests = int64_t{1} << 48;

// Where tests come from. `all` also varies the tests that made a pass do something new.
enum class TestKind : uint8_t { all, graphs, near_misses, mutants, programs, blocks, fused, tir };

std::string_view name_of(TestKind kind);
// Throws InputError.
TestKind parse_test_kind(std::string_view name);

// All that decides which test has which number.
struct CampaignPlan {
  uint64_t seed = 0;
  // Of campaigns that were merged, if they differ. Their tests are then numbered in turn.
  std::vector<uint64_t> seeds;
  std::vector<BackendSpec> backends;
  std::string
      through;  // the converter that is tested in their place. It is kept only to be compared
  std::optional<BackendSpec> baseline;
  bool vary_configuration = true;
  bool coverage = false;  // of the one backend, in place of what its IR tells
  TestKind kind = TestKind::all;
  GenerateOptions generate;
  Reads reads;                 // by all the backends
  std::string corpus;          // a folder of models, if tests take parts of those
  std::string method = "all";  // of mutants
  int64_t chain_length = 200;
  JudgingRequest judging;
  int64_t shard = 0;  // from 0
  int64_t shards = 1;

  bool has_only_programs() const { return kind == TestKind::programs || kind == TestKind::tir; }
  int64_t number_of(int64_t turn) const { return turn * shards + shard; }
  // A test's seed, and its number in the campaign of that seed.
  std::pair<uint64_t, int64_t> origin_of(int64_t number) const {
    if (seeds.empty()) return {seed, number};
    return {seeds[number % std::ssize(seeds)], number / std::ssize(seeds)};
  }
};

// What the flags leave open is kept to what the backends read.
GenerateOptions generate_options(const CampaignPlan& plan);

// By the name of the flag that sets each.
using PlanText = std::map<std::string, std::string>;

PlanText to_text(const CampaignPlan& plan);
// Throws InputError.
CampaignPlan plan_from(const PlanText& text);

// "2/3" is the second of three. Throws InputError.
void parse_shard(std::string_view text, CampaignPlan& plan);

}  // namespace ulpine
