#pragma once

#include <vector>

#include "cli/common_options.h"
#include "cli/judging_options.h"
#include "judge/case.h"
#include "judge/result.h"

namespace ulpine {

// What bisect and reduce both take.
struct SearchFlags : CommonFlags {
  JudgingFlags judging;
  int retries = 3;
};

// With the verb's own options in their midst.
std::vector<Option> search_options(SearchFlags& flags, const std::vector<Option>& own);

// The one model that the flags name, with at least one backend, which is started.
Case load_for_search(const SearchFlags& flags, Runtime& runtime);

// Of a search that began with this trial of the whole model.
ExitStatus status_after(const BackendTrial& trial);

}  // namespace ulpine
