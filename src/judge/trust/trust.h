#pragma once

#include "backend/spec.h"
#include "ir/graph.h"
#include "oracle/judgement.h"

// A trusted node was computed by ONNX Runtime, which may be the one at fault. So what depends on it
// proves nothing against a backend, and nothing in favour of ONNX Runtime itself.
namespace ulpine {

// Whether the backend has the very kernels that trusted nodes are computed by.
bool computes_trusted_nodes(const BackendSpec& backend);

// Such outputs of `graph` become inconclusive: the first if they are findings, the second if ok.
void withdraw_blame_for_trusted(const Graph& graph, Judgement& judgement);
void withdraw_praise_for_trusted(const Graph& graph, Judgement& judgement);

// Whether one of those made it inconclusive.
bool rests_on_trust(const OutputJudgement& output);

}  // namespace ulpine
