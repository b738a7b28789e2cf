#pragma once

#include <filesystem>
#include <span>

#include "cli/verb.h"
#include "judge/case.h"
#include "process/descriptors.h"
#include "tools/campaign/store.h"

namespace ulpine {

// A campaign's store, begun or taken up again, which no other process may write while this lives.
class CampaignFolder {
 public:
  // `seed` is the case to mutate, if any. Throws InputError if the folder holds something else.
  CampaignFolder(const std::filesystem::path& folder, const PlanText& settings, const Case* seed);

  Store& store() { return store_; }

 private:
  Descriptor lock_;
  Store store_;
};

// Prints the campaign's result, and writes its page if `html` names one.
ExitStatus conclude_campaign(Store& store, std::span<const std::filesystem::path> known, bool json,
                             const std::filesystem::path& html);

}  // namespace ulpine
