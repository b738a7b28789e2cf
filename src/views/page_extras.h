#pragma once

#include <span>
#include <string>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/campaign/store.h"
#include "views/page.h"
#include "views/search_report.h"

namespace ulpine {

// Where each output of a trial lies in its band, or why that cannot be shown. `model` is as the
// document names it.
std::string picture_of(const std::string& model, const Case& test_case, const BackendTrial& trial,
                       Runtime& runtime);

// The nodes at these places, and as many around them as can be read. The last is the suspect.
std::string graph_of(const Model& model, std::span<const size_t> marked);

PageExtras bisect_extras(const BisectReport& report, const Case& test_case, Runtime& runtime);
PageExtras reduce_extras(const ReduceReport& report, Runtime& runtime);
PageExtras campaign_extras(Store& store);

}  // namespace ulpine
