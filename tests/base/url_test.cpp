#include "base/url.h"

#include <gtest/gtest.h>

namespace ulpine {
namespace {

TEST(Url, KeepsWhatIsNoSecret) {
  for (const char* text : {"a/b?c@d", "https://host/pkg@1.0/m.onnx", "http://host:80/a@b",
                           "http://[::1]/a@b", "file:///a/b"}) {
    EXPECT_EQ(shown_url(text), text);
  }
  EXPECT_EQ(shown_url("https://me:word@host.org/pkg@1/m?to=a@b#c"), "https://host.org/pkg@1/m");
}

TEST(Url, HidesAPasswordThatIsNotEscaped) {
  for (const std::string password : {"a/b", "a?b", "a#b", "a@b", "a@b/c", "/a", "a b"}) {
    EXPECT_EQ(shown_url("s3://key:" + password + "@bucket/m?token"), "s3://bucket/m") << password;
  }
}

TEST(Url, IsFoundInAMessage) {
  EXPECT_EQ(without_url_secrets("x/s3://a:b@c/m?t: no \"https://d/e?t\" here"),
            "x/s3://c/m: no \"https://d/e\" here");
  EXPECT_EQ(without_url_secrets("run iree:device=a://?b,lib=c"), "run iree:device=a://?b,lib=c");
}

}  // namespace
}  // namespace ulpine
