#include "api/common/campaign_reply.h"

#include "api/common/illustrations.h"
#include "base/warnings.h"
#include "tools/campaign/attempt.h"
#include "tools/campaign/making/test_maker.h"

namespace ulpine {

CampaignReport report_of(Store& store, const KnownBugs& known) {
  CampaignReport report{store.folder(), store.totals(), store.findings()};
  report.of_users_model = store.holds_users_values();
  report.coverage = store.coverage();
  report.stale = known.stale(false);
  report.baseline = store.settings()["baseline"];
  report.known = known.findings(!report.baseline.empty()).ids;
  if (!report.baseline.empty()) {
    report.lost_tests = store.tests_with(kLostOutcome);
    report.old_tests = store.tests_with(name_of(Change::old));
    report.fixed_tests = store.tests_with(name_of(Change::fixed));
  }
  if (report.findings.empty()) report.seed_failure = store.signatures()[kSeedSignature];
  return report;
}

Reply<CampaignReport> conclude_campaign(Store& store, const KnownBugs& known, bool illustrated) {
  Reply<CampaignReport> reply{report_of(store, known)};
  const CampaignReport& report = reply.report;
  if (illustrated) reply.extras = campaign_extras(store);
  if (!report.seed_failure.empty()) {
    warn("no mutant gave a finding, but the seed itself is judged {}: ulpine check shows it",
         report.seed_failure);
  }
  const bool found = report.new_findings() > 0 || !report.seed_failure.empty();
  if (report.baseline_seems_broken())
    warn("no test passed on both, so the baseline {} may be broken", report.baseline);
  reply.status = found ? kFinding : report.has_judged() ? kAllOk : kNotJudged;
  return reply;
}

}  // namespace ulpine
