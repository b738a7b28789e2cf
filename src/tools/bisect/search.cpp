#include "tools/bisect/search.h"

#include <algorithm>

#include "tools/bisect/delta.h"

namespace ulpine {
namespace {

constexpr size_t kSegments = 4;

NodeSet range_of(std::span<const size_t> nodes, size_t from, size_t to) {
  const auto part = nodes.subspan(from, to - from);
  NodeSet set(part.begin(), part.end());
  std::ranges::sort(set);
  return set;
}

class Search {
 public:
  Search(Probe& probe, const Symptom& symptom)
      : probe_(probe), symptom_(symptom), concurrency_(probe.examiner().runtime().concurrency()) {}

  // The nodes up to the first with which they fail. Failure need not be monotonic: one more node
  // turns a prefix that passes into one that fails, whichever such place this finds.
  NodeSet failing_prefix(const NodeSet& nodes) {
    size_t passes = 0;
    size_t fails = nodes.size();
    while (fails - passes > 1) {
      size_t cut = (passes + fails) / 2;
      BackendTrial trial = probe_.glance(range_of(nodes, 0, cut));
      // The cut itself may trouble a backend, as by making an output of a type that it lacks.
      for (const size_t other : {cut + 1, cut - 1, (passes + cut) / 2}) {
        if (!symptom_.hidden_by(trial) || other <= passes || other >= fails) continue;
        trial = probe_.glance(range_of(nodes, 0, cut = other));
      }
      (symptom_.shown_by(trial) ? fails : passes) = cut;
    }
    return range_of(nodes, 0, fails);
  }

  // The shortest segment that is found to fail by itself.
  NodeSet failing_segment(NodeSet nodes) {
    while (nodes.size() > 1) {
      std::vector<NodeSet> tries = segments_of(nodes, kSegments);
      // What is fused may lie across a border.
      const size_t segments = tries.size();
      for (size_t i = 0; segments > 2 && i + 1 < segments; ++i) {
        tries.push_back(unite(tries[i], tries[i + 1]));
      }
      const auto first =
          first_that(tries.size(), concurrency_, [&](size_t i) { return shows(tries[i]); });
      if (!first) break;
      nodes = tries[*first];
    }
    return nodes;
  }

  // What goes wrong together is mostly close together, and small models are quick to judge.
  NodeSet near_the_end(const NodeSet& nodes) {
    const std::vector<size_t> order = probe_.slicer().by_distance({nodes.back()}, nodes);
    for (size_t count = 1; count < order.size(); count *= 2) {
      NodeSet near = range_of(order, 0, count);
      if (shows(near)) return near;
    }
    return nodes;
  }

  NodeSet fewest(NodeSet nodes) {
    for (;;) {
      const auto without = [&](const Choice& places) {
        NodeSet dropped;
        for (const size_t place : places) dropped.push_back(nodes[place]);
        return subtract(nodes, dropped);
      };
      const Choice taken = take_most(nodes.size(), nodes.size(), concurrency_,
                                     [&](const Choice& places) { return shows(without(places)); });
      if (taken.empty()) return nodes;
      nodes = without(taken);
    }
  }

 private:
  bool shows(const NodeSet& nodes) { return symptom_.shown_by(probe_.glance(nodes)); }

  Probe& probe_;
  const Symptom& symptom_;
  int concurrency_;
};

}  // namespace

NodeSet find_group(Probe& probe, const Symptom& symptom, const NodeSet& nodes, SearchMode mode) {
  Search search(probe, symptom);
  const std::optional<Inside> inside = probe.glance(nodes).judgement.inside;
  // Its places are those of the whole model.
  if (inside && inside->first_wrong && nodes == probe.slicer().all() &&
      symptom.shown_by(probe.glance(inside->first_wrong->segment))) {
    return search.fewest(inside->first_wrong->segment);
  }
  if (mode == SearchMode::fixed_start) {
    return search.fewest(search.near_the_end(search.failing_prefix(nodes)));
  }
  const NodeSet segment = search.failing_segment(nodes);
  // A long one holds nodes that fail only together, and that lie far apart in the file.
  constexpr size_t kShort = 8 * kSegments;
  return search.fewest(segment.size() > kShort ? search.near_the_end(search.failing_prefix(segment))
                                               : segment);
}

std::vector<NodeSet> segments_of(const NodeSet& nodes, size_t count) {
  count = std::min(count, nodes.size());
  std::vector<NodeSet> segments;
  segments.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    segments.push_back(range_of(nodes, i * nodes.size() / count, (i + 1) * nodes.size() / count));
  }
  return segments;
}

}  // namespace ulpine
