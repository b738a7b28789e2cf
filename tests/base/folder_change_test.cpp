#include "base/folder_change.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <map>

#include "base/drafts.h"
#include "base/error.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Contents = std::map<fs::path, std::string>;

constexpr int kFiles = 40;

// Two versions share some names, and each has some of its own.
Contents version(int number) {
  Contents files;
  for (int i = 0; i < kFiles; ++i) {
    files[fmt::format("part/{}", i + (number * kFiles / 2))] = fmt::to_string(number);
  }
  return files;
}

void change_to(int number, const fs::path& folder) {
  FolderChange change(folder);
  make_directories(change.draft() / "part");
  for (const auto& [file, text] : version(number)) write_file(change.draft() / file, text);
  change.commit([&] {
    RelativePaths gone;
    for (const auto& file : version(1 - number)) gone.insert(file.first);
    return gone;
  });
}

Contents contents_of(const fs::path& folder) {
  Contents files;
  for (const fs::path& file : files_below(folder)) files[file] = read_text(folder / file);
  return files;
}

ino_t inode_of(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status.st_ino;
}

// Kills a process that changes the folder to and fro, `delay` microseconds after it has begun to.
void kill_while_changing(const fs::path& folder, int delay) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    for (int number = 0;; number = 1 - number) change_to(number, folder);
  }
  close(ends[1]);
  const auto shown = [&] { return fs::exists(folder / "part/0"); };
  for (const bool before = shown(); shown() == before;) continue;
  usleep(delay);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 0);  // waits for any child of its own
  close(ends[0]);
}

// A folder of the user's inside it takes the way that file systems without an exchange take.
class KilledChange : public testing::TestWithParam<const char*> {};

TEST_P(KilledChange, LeavesOneWholeVersionAndTheUsersFile) {
  const TempDir parent;
  const fs::path folder = parent.path() / "out";
  change_to(1, folder);
  make_directories((folder / GetParam()).parent_path());
  write_file(folder / GetParam(), "mine");
  for (int delay = 0; delay < 1000; delay += 50) {
    kill_while_changing(folder, delay);
    Contents files = contents_of(folder);
    EXPECT_EQ(files[GetParam()], "mine");
    files.erase(GetParam());
    EXPECT_THAT(files, testing::AnyOf(version(0), version(1)));
  }
  remove_stale_drafts(parent.path());
  EXPECT_EQ(std::distance(fs::directory_iterator(parent.path()), {}), 1);
}

INSTANTIATE_TEST_SUITE_P(FolderChange, KilledChange, testing::Values("notes", "own/notes"));

TEST(FolderChange, TheFolderAndALinkToItStayWhatTheyAre) {
  const TempDir parent;
  const fs::path folder = parent.path() / "out";
  change_to(0, folder);
  fs::permissions(folder, fs::perms::owner_all);
  fs::create_directory_symlink("out", parent.path() / "link");
  const ino_t before = inode_of(folder);
  change_to(1, parent.path() / "link");
  EXPECT_EQ(contents_of(folder), version(1));
  EXPECT_EQ(inode_of(folder), before);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(fs::is_symlink(parent.path() / "link"));
}

TEST(FolderChange, ARefusalLeavesNothing) {
  const TempDir parent;
  EXPECT_THROW(FolderChange(parent.path() / "out").commit([]() -> RelativePaths { refuse("no"); }),
               InputError);
  EXPECT_TRUE(fs::is_empty(parent.path()));
}

TEST(Drafts, OneInUseStaysHoweverOld) {
  const TempDir parent;
  const TempDir draft(parent.path());
  const fs::path foreign = parent.path() / ".ulpine-machine-1-0.part";
  make_directories(foreign);
  remove_stale_drafts(parent.path());
  EXPECT_TRUE(fs::exists(foreign));
  for (const fs::path& path : {draft.path(), foreign}) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::days(2));
  }
  remove_stale_drafts(parent.path());
  EXPECT_TRUE(fs::exists(draft.path()));
  EXPECT_FALSE(fs::exists(foreign));
}

}  // namespace
}  // namespace ulpine
