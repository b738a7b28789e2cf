#pragma once

#include <vector>

#include "cli/common_options.h"
#include "cli/output.h"

namespace ulpine {

// What bisect and reduce both take, with the verb's own options in their midst.
std::vector<Option> search_options(SearchRequest& flags, OutputFlags& output,
                                   const std::vector<Option>& own);

}  // namespace ulpine
