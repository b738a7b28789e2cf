#include "tools/campaign/store/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backend/platform_names.h"
#include "base/error.h"
#include "base/text.h"

namespace ulpine {
namespace {

constexpr auto kKinds = std::to_array<std::string_view>(
    {"all", "graphs", "near-misses", "mutants", "programs", "blocks", "fused", "tir"});

template <typename Number>
Number number_in(std::string_view text) {
  const auto number = to_number<Number>(text);
  if (!number) refuse("\"{}\" is not a {}number", text, std::integral<Number> ? "whole " : "");
  return *number;
}

// What is unset is empty, as it is in a campaign that never had the key.
PlanText judging_text(const JudgingRequest& judging) {
  const auto number = [](const auto& value) { return value ? fmt::to_string(*value) : ""; };
  const auto name = [](const auto& value) { return std::string(value ? name_of(*value) : ""); };
  return {{"against", judging.against ? to_string(*judging.against) : ""},
          {"atol", number(judging.atol)},
          {"rtol", number(judging.rtol)},
          {"tolerance", number(judging.tolerance_level)},
          {"max-undecided", number(judging.max_undecided)},
          {"precision", name(judging.precision)},
          {"platform", name(judging.platform)},
          {"inside", name(judging.inside)},
          {"narrow-accumulators", judging.narrow_accumulators ? "yes" : ""},
          {"strict", judging.strict ? "yes" : ""}};
}

JudgingRequest judging_from(const PlanText& text) {
  const auto read = [&](const char* key, auto parse) {
    const auto found = text.find(key);
    return found == text.end() || found->second.empty() ? std::nullopt
                                                        : std::optional(parse(found->second));
  };
  const auto is_yes = [](std::string_view word) { return word == "yes"; };
  return {.against = read("against", [](const std::string& spec) { return parse_spec(spec); }),
          .atol = read("atol", number_in<double>),
          .rtol = read("rtol", number_in<double>),
          .tolerance_level = read("tolerance", number_in<int>),
          .max_undecided = read("max-undecided", number_in<double>),
          .precision = read("precision", parse_precision),
          .platform = read("platform", parse_platform),
          .inside = read("inside", parse_look_inside),
          .narrow_accumulators = read("narrow-accumulators", is_yes).value_or(false),
          .strict = read("strict", is_yes).value_or(false)};
}

std::vector<DType> dtypes_named(const std::vector<std::string>& names) {
  std::vector<DType> dtypes;
  for (const std::string& name : names) {
    const std::optional<DType> dtype = dtype_from_name(name);
    if (!dtype) refuse("\"{}\" is not a type", name);
    dtypes.push_back(*dtype);
  }
  return dtypes;
}

}  // namespace

std::string_view name_of(TestKind kind) { return kKinds.at(static_cast<size_t>(kind)); }

TestKind parse_test_kind(std::string_view name) {
  std::string plain = lowercase(name);
  std::ranges::replace(plain, '_', '-');
  const auto* found = std::ranges::find(kKinds, plain);
  if (found == kKinds.end())
    refuse("\"{}\" is not all, graphs, near-misses, programs, tir, blocks or fused", name);
  return static_cast<TestKind>(found - kKinds.begin());
}

void parse_shard(std::string_view text, CampaignPlan& plan) {
  const std::vector<std::string> parts = split_list(text, "/");
  if (parts.size() == 2) {
    plan.shard = number_in<int>(parts[0]) - int64_t{1};
    plan.shards = number_in<int>(parts[1]);
  }
  if (parts.size() != 2 || plan.shard < 0 || plan.shard >= plan.shards ||
      plan.shards > kMostShards) {
    refuse("\"{}\" is not i/n, with i from 1 to n and n at most {}", text, kMostShards);
  }
}

GenerateOptions generate_options(const CampaignPlan& plan) {
  GenerateOptions options = plan.generate;
  options.last_opset = plan.reads.opset;
  if (options.dtypes.empty()) options.dtypes = dtypes_named(plan.reads.dtypes);
  if (options.ops.empty()) {
    std::ranges::copy_if(plan.reads.operators, std::back_inserter(options.ops), [](const auto& op) {
      return std::ranges::binary_search(generated_ops(), op);
    });
  }
  return options;
}

PlanText to_text(const CampaignPlan& plan) {
  std::string backends;
  for (const BackendSpec& backend : plan.backends) backends += to_string(backend) + "\n";
  std::string dtypes;
  for (const DType dtype : plan.generate.dtypes) dtypes += fmt::format("{},", name_of(dtype));
  PlanText text = {{"seed", fmt::to_string(plan.seed)},
                   {"backend", backends},
                   {"fixed-config", plan.vary_configuration ? "no" : "yes"},
                   {"tests", std::string(name_of(plan.kind))},
                   {"ops", fmt::to_string(fmt::join(plan.generate.ops, ","))},
                   {"dtypes", dtypes},
                   {"nodes", fmt::to_string(plan.generate.nodes)},
                   {"method", plan.method},
                   {"chain", fmt::to_string(plan.chain_length)},
                   {"shard", fmt::format("{}/{}", plan.shard + 1, plan.shards)}};
  if (!plan.through.empty()) text["through"] = plan.through;
  if (plan.reads.opset > 0) text["reads-opset"] = fmt::to_string(plan.reads.opset);
  for (const auto& [key, names] :
       {std::pair{"reads-ops", &plan.reads.operators}, {"reads-dtypes", &plan.reads.dtypes}}) {
    if (!names->empty()) text[key] = fmt::to_string(fmt::join(*names, "\n"));
  }
  text["coverage"] = plan.coverage ? "yes" : "";
  text["corpus"] = plan.corpus;
  text["baseline"] = plan.baseline ? to_string(*plan.baseline) : "";
  text.merge(judging_text(plan.judging));
  return text;
}

CampaignPlan plan_from(const PlanText& text) {
  const auto at = [&](const char* key) -> const std::string& {
    if (!text.contains(key)) refuse("the setting \"{}\" is missing", key);
    return text.at(key);
  };
  CampaignPlan plan{
      .seed = number_in<uint64_t>(at("seed")),
      .through = text.contains("through") ? text.at("through") : "",
      .vary_configuration = at("fixed-config") == "no",
      .coverage = text.contains("coverage") && at("coverage") == "yes",
      .kind = parse_test_kind(at("tests")),
      .generate = {.ops = split_list(at("ops"), ","), .nodes = number_in<int>(at("nodes"))},
      .corpus = text.contains("corpus") ? text.at("corpus") : "",
      .method = at("method"),
      .chain_length = number_in<int64_t>(at("chain")),
      .judging = judging_from(text)};
  for (const std::string& spec : split_list(at("backend"), "\n")) {
    plan.backends.push_back(parse_spec(spec));
  }
  const auto words = [&](const char* key) {
    return split_list(text.contains(key) ? at(key) : "", "\n");
  };
  for (const std::string& spec : words("baseline")) plan.baseline = parse_spec(spec);
  for (const std::string& seed : words("seeds")) plan.seeds.push_back(number_in<uint64_t>(seed));
  plan.generate.dtypes = dtypes_named(split_list(at("dtypes"), ","));
  plan.reads = {.operators = words("reads-ops"), .dtypes = words("reads-dtypes")};
  for (const std::string& opset : words("reads-opset")) plan.reads.opset = number_in<int>(opset);
  if (plan.backends.empty() == plan.through.empty() || plan.chain_length < 1)
    refuse("its settings are damaged");
  parse_shard(at("shard"), plan);
  return plan;
}

}  // namespace ulpine
