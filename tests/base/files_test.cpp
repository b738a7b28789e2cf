#include "base/files.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/text_encoding.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

TEST(Files, TextReadsTheSameHoweverItWasSaved) {
  for (const std::string_view saved :
       {"é\n😀\n"sv, "\xef\xbb\xbfé\r\n😀\r\n"sv, "é\r😀\r"sv,
        "\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\0\xde\n\0"sv, "\xfe\xff\0\xe9\0\n\xd8\x3d\xde\0\0\n"sv}) {
    EXPECT_EQ(decode_text(saved), "é\n😀\n");
  }
}

TEST(Files, OtherUtf16IsRefusedWithItsCause) {
  const TempDir folder;
  const fs::path path = folder.path() / "saved.txt";
  for (const auto& [saved, cause] :
       {std::pair("\xe9\0\n\0\x3d\xd8\0\xde\n\0"sv, "UTF-16 without a byte-order mark"),
        std::pair("\0\xe9\0\n"sv, "UTF-16 without a byte-order mark"),
        std::pair("\xff\xfe\x3d\xd8\n\0"sv, "damaged"),
        std::pair("\xff\xfe\n\0\x3d\xd8"sv, "damaged")}) {
    write_file(path, saved);
    EXPECT_THAT([&] { read_text(path); },
                testing::ThrowsMessage<InputError>(
                    testing::AllOf(testing::HasSubstr("saved.txt"), testing::HasSubstr(cause))));
  }
}

TEST(Text, AMalformedCharacterCostsOneByte) {
  std::string_view text = "aé😀";
  for (const char32_t code : {U'a', U'é', U'😀'}) EXPECT_TRUE(take_character(text) == code);
  EXPECT_EQ(text, "");
  // Stray, cut short, overlong, a surrogate, and beyond Unicode.
  for (const std::string_view bytes :
       {"\x80!", "\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    text = bytes;
    EXPECT_FALSE(take_character(text).has_value());
    EXPECT_EQ(text, bytes.substr(1));
  }
}

TEST(Text, OnlyAListLosesItsEmptyParts) {
  EXPECT_THAT(split_on("a,, b,", ','), testing::ElementsAre("a", "", " b", ""));
  EXPECT_THAT(split_list("[a,, b c\t]", "[],"), testing::ElementsAre("a", "b c"));
}

TEST(Files, AnAbandonedWriteLeavesTheOldFileAndNothingElse) {
  const TempDir folder;
  const fs::path path = folder.path() / "kept";
  write_file(path, "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(read_text(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, AMappingOutlivesItsFileAndItsPages) {
  const TempDir folder;
  const std::string contents = std::string(20000, 'a') + "b";
  write_file(folder.path() / "f", contents);
  const MappedFile file = map_file(folder.path() / "f");
  write_file(folder.path() / "f", "");
  std::string copy(contents.size() - 1, ' ');
  file.move_out(file.view().substr(1), reinterpret_cast<std::byte*>(copy.data()));
  EXPECT_EQ(copy, contents.substr(1));
  EXPECT_EQ(file.view(), contents);
  EXPECT_EQ(map_file(folder.path() / "f").size, 0);
}

TEST(Files, ReadsAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], "piped", 5), 5);
  close(ends[1]);
  EXPECT_EQ(read_text(fmt::format("/dev/fd/{}", ends[0])), "piped");
  close(ends[0]);
}

TEST(Files, ErrorsNameTheFileAndTheReason) {
  const TempDir folder;
  const auto refused = [](const char* words) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
  };
  EXPECT_THAT([&] { map_file(folder.path() / "absent"); }, refused("absent: No such file"));
  EXPECT_THAT([&] { map_file(folder.path()); }, refused("Is a directory"));
  EXPECT_THAT([&] { write_file(folder.path() / "no" / "f", ""); }, refused("no/f: No such file"));
}

TEST(Files, ATempDirGoesWithItsLastOwner) {
  fs::path path;
  {
    TempDir first;
    path = first.path();
    write_file(path / "f", "x");
    const TempDir second = std::move(first);
    EXPECT_EQ(second.path(), path);
    EXPECT_TRUE(fs::exists(path / "f"));
  }
  EXPECT_FALSE(fs::exists(path));
}

}  // namespace
}  // namespace ulpine
