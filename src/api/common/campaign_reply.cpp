#include "api/common/campaign_reply.h"

#include "api/common/illustrations.h"
#include "base/warnings.h"
#include "tools/campaign/test_maker.h"

namespace ulpine {

CampaignReport report_of(Store& store, std::span<const std::filesystem::path> known) {
  CampaignReport report{store.folder(), store.totals(), store.findings()};
  report.of_users_model = store.settings().contains("from");
  for (const std::filesystem::path& folder : known) {
    for (const Finding& finding : Store(folder).findings()) report.known.insert(finding.id);
  }
  if (report.findings.empty()) report.seed_failure = store.signatures()[kSeedSignature];
  return report;
}

Reply<CampaignReport> conclude_campaign(Store& store, std::span<const std::filesystem::path> known,
                                        bool illustrated) {
  Reply<CampaignReport> reply{report_of(store, known)};
  const CampaignReport& report = reply.report;
  if (illustrated) reply.extras = campaign_extras(store);
  if (!report.seed_failure.empty()) {
    warn("no mutant gave a finding, but the seed itself is judged {}: ulpine check shows it",
         report.seed_failure);
  }
  const bool found = report.new_findings() > 0 || !report.seed_failure.empty();
  const bool judged = report.totals.outcomes.contains("ok") || !report.findings.empty();
  reply.status = found ? kFinding : judged ? kAllOk : kNotJudged;
  return reply;
}

}  // namespace ulpine
