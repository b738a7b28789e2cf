#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/subject.h"
#include "judge/result.h"
#include "oracle/acceptance.h"

// The pictures and graphs of PageExtras.
namespace ulpine {

// What a backend gave, and what would have been accepted.
struct OutputBands {
  std::span<const Data> got;
  std::vector<Acceptance> accepted;
  std::string problem;  // why there are none
};

// Where each output of a trial lies in its band. `model` is as the document names it.
std::string picture_of(const std::string& model, const BackendTrial& trial,
                       const OutputBands& outputs);

// The nodes at these places, and as many around them as can be read. The last is the suspect.
std::string graph_of(const Graph& graph, std::span<const size_t> marked);
std::string missing_graph(std::string_view problem);

}  // namespace ulpine
