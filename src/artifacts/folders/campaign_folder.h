#pragma once

#include <filesystem>

#include "judge/case.h"
#include "process/descriptors.h"
#include "tools/campaign/store/store.h"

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

// The setting "from", by which a campaign knows its seed again.
std::string seed_setting(const Case& seed);
// Unless it is null, or the campaign's folder holds one.
void save_seed(const Case* seed, const std::filesystem::path& folder);

}  // namespace ulpine
