#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/compare/counterpart.h"

namespace ulpine::diff {

// What is known of two models on one sample, part of the way through B.
struct Pairing {
  const Side& a;
  const Side& b;
  uint64_t seed = 0;
  NamedValues of_a;
  NamedValues of_b;  // in its own run
  // B's again, so far. Each that has a counterpart is replaced by that before it is read.
  NamedValues fed;

  std::map<std::string, Counterpart> pairs;  // by B's name
  std::set<std::string> taken;               // A's names in those
  std::set<std::string> rounded;             // B's values whose type cannot hold A's
  KnownCodes codes_of_a;
  KnownCodes codes_of_b;

  // The nodes that compute a value of B from those that have counterparts.
  NodeSet segment_of_b(const std::string& name) const;
  // The counterparts of what those nodes read.
  Names sources_of(const NodeSet& b_nodes) const;
  // The nodes that compute a value of A from these, and from earlier ones that are taken.
  NodeSet segment_of_a(const std::string& name, const Names& sources) const;
};

// That a value of B, which these nodes computed from `fed`, is one of A.
struct Claim {
  std::string name;
  NodeSet nodes;
  Counterpart counterpart;
};

// Whether both segments compute with the same operators.
bool mirrors(const Pairing& pairing, const Claim& claim);

}  // namespace ulpine::diff
