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

}  // namespace

std::string setting_to_blame(const Subject& subject, const BackendSpec& backend,
                             const Assessment& wrong, WorkerPool& pool) {
  if (backend.name != "ort" || wrong.judgement.verdict != Verdict::wrong) return {};
  for (const auto& [key, exact, effect, could_matter] : kAccuracyTrades) {
    if (option_text(backend, "config").find(key) != std::string::npos ||
        !any_node(subject.graph(), could_matter)) {
      continue;
    }
    BackendSpec careful = backend;
    careful.options["config"].push_back(fmt::format("{}={}", key, exact));
    Observation seen = observe(subject, wrong.standard->inputs(), careful, pool);
    if (fingerprint(seen.outputs) == fingerprint(wrong.observation.outputs)) continue;
    const Verdict verdict = assess(wrong.standard, std::move(seen)).judgement.verdict;
    // Where the outputs alone were no finding, only an `ok` shows a cure.
    if (verdict > (wrong.judgement.is_wrong_only_inside() ? Verdict::ok : Verdict::inconclusive))
      continue;
    return fmt::format("by default ONNX Runtime {}; -b {} turns that off", effect,
                       to_string(careful));
  }
  return {};
}

}  // namespace ulpine
