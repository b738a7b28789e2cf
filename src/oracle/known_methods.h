#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "oracle/judgement.h"
#include "reference/settings.h"

namespace ulpine {

bool has_type(const Graph& graph, DType dtype);

// Whether the model has a node that a backend could compute so.
bool could_use(const Model& model, KnownMethod method);

// The sets of further KnownMethod flags that might explain a `wrong`, the smallest first.
std::vector<uint8_t> methods_worth_trying(const Model& model, const Leeway& leeway,
                                          const Judgement& wrong);

// A sentence for each of the flags, for a result that passed only by them.
std::vector<std::string> notes_for(uint8_t methods);
// What the backend did where the specification is silent.
std::vector<std::string> notes_on(const std::vector<OutputJudgement>& outputs);

// In another order, as (x g) / s for (x / s) g, the smallest elements of a float16 product may pass
// through its subnormals. That is no fault where it is nothing beside the other elements. Gives
// the verdict without it, if that is no finding. `suppose` judges again, with another leeway.
std::optional<Judgement> with_harmless_underflow(
    const Graph& graph, const Judgement& wrong, Leeway leeway,
    const std::function<Judgement(const Leeway&)>& suppose);

}  // namespace ulpine
