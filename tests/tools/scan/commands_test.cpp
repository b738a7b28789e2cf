#include "tools/scan/commands.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "tools/scan/cache.h"
#include "tools/scan/rewrite.h"

namespace ulpine::scan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Recipe rewritten(std::string_view command, const std::string& response = "") {
  return rewrite({.words = split_words(command)}, [&](const std::string&) { return response; });
}

TEST(Words, FollowTheShellsQuoting) {
  EXPECT_THAT(split_words(R"(a\ b "c \"d\" \x" 'e\'\''f' "" $HOME)"),
              ElementsAre("a b", R"(c "d" \x)", R"(e\'f)", "", "$HOME"));
  EXPECT_THAT(split_words("a \\\n\tb\\\nc"), ElementsAre("a", "bc"));
}

TEST(Database, KeepsThePartOfACommandThatCompiles) {
  const auto commands = parse_compile_commands(
      R"([{"directory": "/p", "file": "a.c", "command": "cd sub && cc -c a.c ; touch done"}])");
  EXPECT_EQ(commands.at(0).directory, "/p/sub");
  EXPECT_THAT(commands.at(0).words, ElementsAre("cc", "-c", "a.c"));
}

TEST(BazelLog, ReadsPrettyPrintedCommandsAndSkipsScripts) {
  const auto commands = parse_bazel_log(
      "(cd /r && \\\n  exec env - \\\n  /bin/bash -c 'echo a.cc\n(cd nowhere)')\n"
      "see (cd elsewhere)\n"
      "  (cd /r && \\\n  exec env - \\\n    CC=gcc \\\n  /usr/bin/gcc \\\n    '-DF(x)=x' \\\n"
      "    -c \\\n    b.cc)\n");
  ASSERT_EQ(commands.size(), 2);
  EXPECT_EQ(rewrite(commands[0], {}).source, "");
  EXPECT_EQ(commands[1].directory, "/r");
  EXPECT_EQ(rewrite(commands[1], {}).source, "b.cc");
  EXPECT_THAT(rewrite(commands[1], {}).flags, ElementsAre("-DF(x)=x"));
}

TEST(Database, KnowsThatPartByItsCompilerAndNotByItsLength) {
  const auto commands = parse_compile_commands(
      R"([{"directory": "/p", "file": "a.c", "command": "cc -c a.c&&cd x; cp -f -p a.c b.c c.c d"}])");
  EXPECT_EQ(commands.at(0).directory, "/p");
  EXPECT_THAT(commands.at(0).words, ElementsAre("cc", "-c", "a.c"));
}

TEST(BazelLog, MayHaveATimestampOnEachLine) {
  for (const std::string stamp :
       {"2026-01-02T03:04:05.6789Z ", "[03:04:05] ", "(03:04:05) ", "2026-01-02 03:04:05,678 "}) {
    const auto commands = parse_bazel_log(
        fmt::format("{0}(cd /r && \\\r\n{0}  gcc -DAT=1:02:03 -c b.cc)\r\n", stamp));
    EXPECT_THAT(commands.at(0).words, ElementsAre("gcc", "-DAT=1:02:03", "-c", "b.cc")) << stamp;
  }
}

TEST(Rewrite, KokkosCompilesCppAsCuda) {
  EXPECT_EQ(rewritten("/k/bin/nvcc_wrapper -arch=sm_80 -c a.cpp").language, "cuda");
  EXPECT_EQ(rewritten("/k/bin/nvcc_wrapper --host-only -c a.cpp").language, "c++");
  const std::string launched = "/k/kokkos_launch_compiler /k/nvcc_wrapper g++ g++ -c a.cpp";
  EXPECT_EQ(rewritten(launched).language, "c++");
  EXPECT_EQ(rewritten(launched + " -DKOKKOS_DEPENDENCE").language, "cuda");
}

TEST(BazelLog, NamesTheLineOfACommandThatIsCutShort) {
  EXPECT_THAT([] { parse_bazel_log("INFO\n(cd /r && \\\n gcc -c"); },
              ThrowsMessage<InputError>(HasSubstr("line 2")));
}

TEST(Rewrite, TranslatesNvcc) {
  const Recipe recipe = rewritten(
      "ccache /cuda/bin/nvcc -forward-unknown-to-host-compiler -DA=1,B '-DC=\"x,y\"' -Ia,b "
      "-isystem=/s -gencode arch=compute_100,code=sm_100 '--generate-code=arch=compute_90a,"
      "code=[sm_90a]' -Xcudafe --diag_suppress=1,-DNO -Xfatbin -compress-all "
      "--expt-extended-lambda "
      "-Xcompiler '-fPIC -DHOST,-mavx2' --use_fast_math -std=c++17 -x cu -c k.cpp -o k.cu.o");
  EXPECT_THAT(recipe.flags, ElementsAre("-DA=1", "-DB", "-DC=\"x,y\"", "-Ia", "-Ib", "-isystem/s",
                                        "-DHOST", "-fapprox-func", "-std=c++17"));
  EXPECT_THAT(recipe.archs, ElementsAre("sm_90a", "sm_100"));
  EXPECT_THAT(recipe.nvcc_macros, ElementsAre("__CUDACC_EXTENDED_LAMBDA__"));
  EXPECT_EQ(recipe.language, "cuda");
  EXPECT_EQ(recipe.source, "k.cpp");
  EXPECT_EQ(recipe.nvcc, "/cuda/bin/nvcc");
}

TEST(Rewrite, TranslatesTensorFlowsWrapper) {
  const Recipe recipe = rewritten(
      "bin/crosstool_wrapper_driver_is_not_gcc -x cuda -nvcc_options use_fast_math "
      "--compiler-options ' -iquote external/e' --cuda-gpu-arch=sm_70 --no-cuda-gpu-arch=sm_90 "
      "-c op.cu.cc");
  EXPECT_THAT(recipe.flags, ElementsAre("-fapprox-func", "-iquoteexternal/e"));
  EXPECT_THAT(recipe.archs, ElementsAre("sm_70"));
  EXPECT_EQ(recipe.language, "cuda");
}

TEST(Rewrite, KeepsNothingThatLoadsCodeOrWrites) {
  EXPECT_THAT(
      rewritten("clang++ -Xclang -load -Xclang p.so -fplugin=p.so -fpass-plugin=p.so -Bdir "
                "-mllvm -mine -MJ db.json -Wp,-MD,x.d,-DA -Xclang -include-pch -Xclang p.pch "
                "-Xclang -include -Xclang p.h -DL=a,b -c a.cc")
          .flags,
      ElementsAre("-DA", "--include=p.h", "-DL=a,b"));
}

TEST(Rewrite, TellsTheLanguageAndTheTarget) {
  EXPECT_EQ(rewritten("gcc -c a.c").language, "c");
  EXPECT_EQ(rewritten("g++-12 -c a.c").language, "c++");
  EXPECT_EQ(rewritten("gcc -x assembler-with-cpp -c a.c").language, "");
  EXPECT_EQ(rewritten("nvcc -c a.cpp").language, "c++");
  EXPECT_THAT(rewritten("aarch64-linux-gnu-g++ -c a.cc").flags,
              ElementsAre("--target=aarch64-linux-gnu"));
}

TEST(Rewrite, KnowsSourcesInAnyCaseAndIntelsProcessorFlags) {
  for (const char* command : {"g++ -c a.CC", "gcc -c a.cp", "gcc -c a.C", "icpx -xHost -c a.cc"}) {
    EXPECT_EQ(rewritten(command).language, "c++") << command;
  }
}

TEST(Rewrite, TakesNoArgumentForTheCompiler) {
  EXPECT_THAT(rewritten("mpicxx -DA -isystem /opt/gcc-12 --include=n.h -c test_nvcc.cc").flags,
              ElementsAre("-DA", "-isystem/opt/gcc-12", "--include=n.h"));
}

TEST(Rewrite, LooksIntoAShellsScriptOnlyIfTheFileIsKnown) {
  EXPECT_EQ(rewritten("exec env - /bin/bash -c 'source setup.sh; cp a.in gen.h'").source, "");
  EXPECT_THAT(rewrite({.file = "a.c", .words = {"sh", "-c", "cc -DA -c a.c"}}, {}).flags,
              ElementsAre("-DA"));
}

TEST(Rewrite, RefusesAResponseFileThatNamesItself) {
  EXPECT_THROW(rewritten("cc @a -c a.c", "@a @a"), InputError);
}

TEST(Dependencies, AreUnescaped) {
  EXPECT_THAT(parse_dependencies("module: a\\ b.cc \\\n  c\\#$$.h /d:e.h\n"),
              ElementsAre("a b.cc", "c#$.h", "/d:e.h"));
}

}  // namespace
}  // namespace ulpine::scan
