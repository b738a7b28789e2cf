#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hazard.h"
#include "passes/meanings.h"

namespace ulpine::scan {

// All conversions between two formats on one line, told by the gravest of them. If the formats are
// the same, it is arithmetic in that format.
struct CastSite {
  Place place;
  const Format* from;
  const Format* to;
  Hazard hazard;
  std::set<Hazard> hazards;
  std::set<std::string> through;
  std::string reason;
  std::optional<Place> witness;  // where the hazard shows
};

// The module must be prepared.
std::vector<CastSite> find_casts(const llvm::Module& module, Sources& sources, Meanings& meanings);

}  // namespace ulpine::scan
