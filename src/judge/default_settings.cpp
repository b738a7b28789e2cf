#include "judge/default_settings.h"

#include <algorithm>

#include "backend/runner.h"
#include "frontends/onnx/model_family.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "judge/standard.h"

namespace ulpine {
namespace {

// A session option of ONNX Runtime.
struct AccuracyTrade {
  std::string_view key;
  std::string_view exact;  // the value that turns it off
  std::string_view effect;
  bool (*could_matter)(const Node&);
};

bool dequantizes(const Node& node) { return facts_of(node).name == "DequantizeLinear"; }

constexpr AccuracyTrade kAccuracyTrades[] = {
    {"session.qdq_matmulnbits_accuracy_level", "1",
     "fuses DequantizeLinear and MatMul into a kernel that rounds activations to int8",
     dequantizes},
    {"session.x64quantprecision", "1", "adds pairs of uint8 x int8 products in 16 bits",
     [](const Node& node) { return dequantizes(node) || is_kind(node, OpKind::integer_product); }},
};

// A key of any backend that has it.
struct ChosenTrade {
  std::string_view key;
  std::string_view exact;
  std::string_view effect;
};

constexpr ChosenTrade kChosenTrades[] = {
    {"fast_math", "off", "fast math makes the difference"},
    {"dynamic_quantization", "0", "activations are rounded to int8"},
};

// Each with its effect.
std::vector<std::pair<BackendSpec, std::string>> more_careful(const Graph& graph,
                                                              const BackendSpec& backend) {
  std::vector<std::pair<BackendSpec, std::string>> specs;
  for (const auto& [key, exact, effect, could_matter] : kAccuracyTrades) {
    if (backend.name != "ort" || option_text(backend, "config").find(key) != std::string::npos ||
        !any_node(graph, could_matter)) {
      continue;
    }
    specs.emplace_back(backend, fmt::format("by default ONNX Runtime {}", effect));
    specs.back().first.options["config"].push_back(fmt::format("{}={}", key, exact));
  }
  for (const auto& [key, exact, effect] : kChosenTrades) {
    const std::string given = option_text(backend, key);
    const bool is_its_default = key == "dynamic_quantization" && backend.name == "openvino" &&
                                option_text(backend, "precision") == "default";
    if (given == exact || (given.empty() && !is_its_default)) continue;
    specs.emplace_back(backend, effect);
    specs.back().first.options[std::string(key)] = {std::string(exact)};
  }
  return specs;
}

}  // namespace

std::string setting_to_blame(const Subject& subject, const BackendSpec& backend,
                             const Assessment& wrong, WorkerPool& pool) {
  if (wrong.judgement.verdict != Verdict::wrong) return {};
  for (const auto& [careful, effect] : more_careful(subject.graph(), backend)) {
    Observation seen = observe(subject, wrong.standard->inputs(), careful, pool);
    if (fingerprint(seen.outputs) == fingerprint(wrong.observation.outputs)) continue;
    const Verdict verdict = assess(wrong.standard, std::move(seen)).judgement.verdict;
    // Where the outputs alone were no finding, only an `ok` shows a cure.
    if (verdict > (wrong.judgement.is_wrong_only_inside() ? Verdict::ok : Verdict::inconclusive))
      continue;
    return fmt::format("{}; -b {} turns that off", effect, to_string(careful));
  }
  return {};
}

}  // namespace ulpine
