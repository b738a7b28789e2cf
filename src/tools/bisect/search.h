#pragma once

#include <cstdint>
#include <vector>

#include "tools/bisect/probe.h"

// Finding where in a set of nodes a symptom arises. That set must show it.
namespace ulpine {

enum class SearchMode : uint8_t { fixed_start, uniform };

// Nodes that at a glance show the symptom together, and no longer do without any one of them.
NodeSet find_group(Probe& probe, const Symptom& symptom, const NodeSet& nodes, SearchMode mode);

// That many runs of nodes, as equal as can be. None is empty.
std::vector<NodeSet> segments_of(const NodeSet& nodes, size_t count);

}  // namespace ulpine
