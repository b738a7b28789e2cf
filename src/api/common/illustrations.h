#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/campaign/store/store.h"
#include "views/page/page.h"
#include "views/search_report.h"

// The running and reading that a page needs beyond the document. views/page/extras.h draws it.
namespace ulpine {

// The pictures of a check, from any thread. Each costs the widest band, so a page has only so many.
class Gallery {
 public:
  // Takes the worst trial of each backend, and frees the trials' assessments.
  void add(const std::string& model, const Case& test_case, std::vector<BackendTrial>& trials,
           Runtime& runtime);
  const PageExtras& extras() const { return extras_; }

 private:
  bool admits(const BackendTrial& trial);

  std::mutex mutex_;
  int passed_ = 0;
  int failed_ = 0;
  PageExtras extras_;
};

PageExtras bisect_extras(const BisectReport& report, const Case& test_case, Runtime& runtime);
PageExtras reduce_extras(const ReduceReport& report, Runtime& runtime);
PageExtras campaign_extras(Store& store);

}  // namespace ulpine
