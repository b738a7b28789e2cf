#include "tools/campaign/history.h"

#include <gtest/gtest.h>

namespace ulpine {
namespace {

// A row of letters for each finding of one bug: ok, wrong or unsupported in each version.
BugHistory history_of(std::initializer_list<std::string_view> findings) {
  std::vector<std::vector<Replayed>> versions(findings.begin()->size());
  for (const std::string_view letters : findings) {
    for (size_t i = 0; i < letters.size(); ++i) {
      Replayed& result = versions[i].emplace_back();
      result.diagnosis.bug = "b";
      result.trial.judgement.verdict = letters[i] == 'o'   ? Verdict::ok
                                       : letters[i] == 'w' ? Verdict::wrong
                                                           : Verdict::unsupported;
    }
  }
  return histories_of(versions).at(0);
}

TEST(History, NamesOnlyWhatTheVersionsShow) {
  EXPECT_EQ(history_of({"owwo"}).began(), 1U);
  EXPECT_EQ(history_of({"owwo"}).ended(), 3U);
  EXPECT_EQ(history_of({"wowuo"}).ended(), 4U);
  EXPECT_FALSE(history_of({"uww"}).began());
  EXPECT_FALSE(history_of({"owu"}).ended());
  EXPECT_FALSE(history_of({"oo"}).ended());
}

TEST(History, ABugEndsWithTheLastOfItsFindings) {
  EXPECT_EQ(history_of({"wooo", "wwuo"}).ended(), 3U);
}

}  // namespace
}  // namespace ulpine
