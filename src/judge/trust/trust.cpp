#include "judge/trust/trust.h"

#include <algorithm>
#include <map>

#include "ir/walk.h"
#include "reference/trusted.h"

namespace ulpine {
namespace {

constexpr std::string_view kDiffersFromTrusted =
    "it differs after a trusted node, where ONNX Runtime may be the one at fault";
constexpr std::string_view kTrustsItself =
    "it depends on a trusted node, which only this backend itself computed";

// For each value that depends on a trusted node, the label of one.
std::map<std::string, std::string_view> trusted_sources(const Graph& graph,
                                                        std::span<const std::string> trusted) {
  std::map<std::string, std::string_view> sources;
  for (const Node& node : graph.nodes) {
    const auto own = std::ranges::find_if(
        trusted, [&](const std::string& label) { return is_trusted_in(label, node); });
    std::string_view source = own == trusted.end() ? std::string_view() : *own;
    for (const auto& names : {node.inputs, captured_names(node)}) {
      for (const std::string& name : names) {
        if (const auto found = sources.find(name); found != sources.end()) source = found->second;
      }
    }
    for (const std::string& name : node.outputs) {
      if (!source.empty() && !name.empty()) sources[name] = source;
    }
  }
  return sources;
}

void withdraw(const Graph& graph, Judgement& judgement, bool (*applies)(Verdict),
              std::string_view reason) {
  if (judgement.trusted_nodes.empty()) return;
  const auto sources = trusted_sources(graph, judgement.trusted_nodes);
  Verdict gravest =
      judgement.inside && judgement.inside->first_wrong ? Verdict::wrong : Verdict::ok;
  for (OutputJudgement& output : judgement.outputs) {
    if (const auto source = sources.find(output.name);
        source != sources.end() && applies(output.verdict)) {
      output = {.name = output.name,
                .verdict = Verdict::inconclusive,
                .type = output.type,
                .elements = output.elements,
                .undecided = output.elements,
                .max_abs_error = output.max_abs_error,
                .accuracy = output.accuracy,
                .undecided_reasons = {{std::string(reason), output.elements}},
                .doubt_node = std::string(source->second)};
    }
    gravest = std::max(gravest, output.verdict);
  }
  if (std::ranges::any_of(judgement.outputs, rests_on_trust)) judgement.verdict = gravest;
  if (judgement.verdict < Verdict::overflow) judgement.overflow_node.clear();
}

}  // namespace

bool computes_trusted_nodes(const BackendSpec& backend) {
  const std::string provider = option_text(backend, "provider");
  return backend.name == "ort" && (provider.empty() || provider == "cpu");
}

void withdraw_blame_for_trusted(const Graph& graph, Judgement& judgement) {
  withdraw(graph, judgement, is_finding, kDiffersFromTrusted);
}

void withdraw_praise_for_trusted(const Graph& graph, Judgement& judgement) {
  withdraw(graph, judgement, [](Verdict verdict) { return verdict == Verdict::ok; }, kTrustsItself);
}

bool rests_on_trust(const OutputJudgement& output) {
  return std::ranges::any_of(output.undecided_reasons, [](const UndecidedCount& count) {
    return count.reason == kDiffersFromTrusted || count.reason == kTrustsItself;
  });
}

}  // namespace ulpine
