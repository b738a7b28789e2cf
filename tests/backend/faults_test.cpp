// Workers and commands that misbehave. Each is a shell script.
#include <gmock/gmock.h>

#include <csignal>

#include "backend/support.h"

namespace ulpine {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Answers with its input, except that it does `fault` for an input of two elements.
std::string worker_script(const std::string& fault) {
  return R"(#!/bin/bash
reply() { echo "${1//$'\n'/}" >&3; }
while read -r line <&3; do
  case $line in
    *'"describe"'*) reply '{"status":"ok","protocol":1,"product":"fake","version":"1",
      "options":[{"key":"opt"}],"unoptimised":{"opt":["none"]}}' ;;
    *'"compile"'*) compiled=$line; models=$((models + 1)); reply '{"status":"ok"}' ;;
    *'"shape":[2]'*) )" +
         fault + R"( ;;&
    *'"run"'*) [ "$answered" ] && answered= && continue
      cat /proc/self/fd/4 >/proc/self/fd/5
      reply '{"status":"ok","outputs":[{"dtype":"float32","shape":[1],"offset":0}]}' ;;
  esac
done)";
}

class Faults : public testing::Test {
 protected:
  // The outcome of the fault, having checked that the runs around it work.
  Observation with_worker(const std::string& fault, WorkerLimits limits = {}) {
    spec = "ort:python=" + write_script(folder, worker_script(fault));
    pool.emplace(limits);
    const std::vector<std::vector<Data>> sets{{floats({5})}, {floats({1, 2})}, {floats({7})}};
    const std::vector<Observation> outcomes =
        pool->run(parse_spec(spec), *onnx_subject(negation()), sets);
    EXPECT_THAT(outcomes.at(0).outputs.at(0).tensor.to_doubles(), ElementsAre(5));
    EXPECT_THAT(outcomes.at(2).outputs.at(0).tensor.to_doubles(), ElementsAre(7));
    return outcomes.at(1);
  }

  Observation with_reply(const std::string& reply) {
    return with_worker(fmt::format("answered=1; reply '{}'", reply));
  }

  Observation with_command(const std::string& body, WorkerLimits limits = {}) {
    pool.emplace(limits);
    spec = "command:exe=" + write_script(folder, "#!/bin/bash\n" + body);
    return run_one(*pool, spec, negation(), {floats({1, 2})});
  }

  TempDir folder;
  std::string spec;
  std::optional<WorkerPool> pool;
};

TEST_F(Faults, CrashKeepsLastWords) {
  const Observation outcome = with_worker("echo about to fail; kill -SEGV $$");
  EXPECT_EQ(outcome.verdict, Verdict::crash);
  EXPECT_THAT(outcome.message, HasSubstr("signal 11"));
  EXPECT_THAT(outcome.last_output, HasSubstr("about to fail"));
}

TEST_F(Faults, HangIsATimeout) {
  EXPECT_EQ(with_worker("sleep 100", {.timeout_seconds = 1}).verdict, Verdict::timeout);
}

TEST_F(Faults, EndlessOutputIsATimeoutWithABoundedTail) {
  const Observation outcome = with_worker("yes flood", {.timeout_seconds = 1});
  EXPECT_EQ(outcome.verdict, Verdict::timeout);
  EXPECT_EQ(outcome.last_output.size(), 4096);
}

TEST_F(Faults, MuchOutputIsHarmless) {
  EXPECT_EQ(with_worker("head -c 3000000 /dev/zero").verdict, Verdict::ok);
}

TEST_F(Faults, MemoryIsCountedOverDetachedDescendants) {
  const Observation outcome = with_worker("(head -c 300M /dev/zero | setsid sort &) ; sleep 100",
                                          {.timeout_seconds = 20, .memory_bytes = 64 << 20});
  EXPECT_EQ(outcome.verdict, Verdict::crash);
  EXPECT_THAT(outcome.message, HasSubstr("memory limit of 64"));
}

TEST_F(Faults, GarbageOnTheProtocolIsACrash) {
  const std::string tensor = R"({"status":"ok","outputs":[{"dtype":"float32",)";
  for (const std::string& reply :
       {std::string("hello"), std::string("[]"), std::string(R"({"status":"ok"})"),
        tensor + R"("shape":[1000000000000],"offset":0}]})",
        tensor + R"("shape":[-1],"offset":0}]})", tensor + R"("shape":[1],"offset":-4}]})",
        std::string(5000, '[')}) {
    const Observation outcome = with_reply(reply);
    EXPECT_EQ(outcome.verdict, Verdict::crash) << reply;
    EXPECT_THAT(outcome.message, HasSubstr("broke the protocol"));
  }
  EXPECT_EQ(with_worker("cat /dev/zero >&3").verdict, Verdict::crash);
}

TEST_F(Faults, ABoolIsZeroOrOne) {
  // Byte 3 of the last reply is 0x40, from the float 5.
  const Observation outcome =
      with_reply(R"({"status":"ok","outputs":[{"dtype":"bool","shape":[1],"offset":3}]})");
  EXPECT_EQ(outcome.outputs.at(0).tensor.data<uint8_t>()[0], 1);
}

TEST_F(Faults, TooFewOutputsAreAnError) {
  EXPECT_EQ(with_reply(R"({"status":"ok","outputs":[]})").verdict, Verdict::error);
}

TEST_F(Faults, UnsupportedOnlyWhenOptimisedIsAnError) {
  const std::string lacks =
      R"({ answered=1; reply '{"status":"unsupported","message":"no op"}'; })";
  EXPECT_EQ(with_worker(lacks).verdict, Verdict::unsupported);
  const Observation outcome = with_worker("[[ $compiled == *none* ]] || " + lacks);
  EXPECT_EQ(outcome.verdict, Verdict::error);
  EXPECT_THAT(outcome.message, AllOf(HasSubstr("no op"), HasSubstr("opt=none")));
}

TEST_F(Faults, AModelIsNotBlamedForWhatAnEarlierOneLeft) {
  with_worker("[ $models = 1 ] || exit 9");
  EXPECT_EQ(run_one(*pool, spec, negation(), {floats({1, 2})}).verdict, Verdict::ok);
}

TEST_F(Faults, AWorkerThatDoesNotStartIsRefused) {
  pool.emplace();
  const auto complaint = [&](const std::string& script) {
    return refusal(
        [&] { pool->describe(parse_spec("ort:python=" + write_script(folder, script))); });
  };
  EXPECT_THAT(complaint("#!/bin/sh\necho not python; exit 1"),
              AllOf(HasSubstr("did not start"), HasSubstr("not python")));
  EXPECT_THAT(complaint("#!/bin/sh\necho '{\"status\":\"ok\",\"protocol\":2}' >&3"),
              HasSubstr("speaks version 2"));
  EXPECT_THAT(complaint("echo no first line"), HasSubstr("Exec format error"));
}

TEST_F(Faults, CommandGetsTheModelAndInputs) {
  const Observation outcome =
      with_command(R"(grep -q Neg "$1" && cp "$2/input_0.npy" "$3/output_0.npy")");
  ASSERT_EQ(outcome.verdict, Verdict::ok) << outcome.message;
  EXPECT_THAT(outcome.outputs.at(0).tensor.to_doubles(), ElementsAre(1, 2));
}

TEST_F(Faults, CommandStatusGivesTheVerdict) {
  EXPECT_EQ(with_command("exit 1").verdict, Verdict::error);
  EXPECT_EQ(with_command("exit 77").verdict, Verdict::unsupported);
  EXPECT_EQ(with_command("kill -ABRT $$").verdict, Verdict::crash);
  EXPECT_EQ(with_command("kill -KILL 0").verdict, Verdict::crash);
  EXPECT_EQ(with_command("sleep 100", {.timeout_seconds = 0.2}).verdict, Verdict::timeout);
}

TEST_F(Faults, ACommandThatLacksItsToolsIsRefused) {
  EXPECT_THAT(refusal([&] { with_command("no-such-compiler"); }),
              AllOf(HasSubstr("status 127"), HasSubstr("no-such-compiler")));
  EXPECT_THAT(refusal([&] { with_command("\"$1\""); }), HasSubstr("status 126"));
}

TEST_F(Faults, CommandOutputsThatCannotBeReadAreAnError) {
  for (const char* body : {"", "echo junk >$3/output_0.npy", "mkfifo $3/output_0.npy",
                           "head -c -1 $2/input_0.npy >$3/output_0.npy"}) {
    const Observation outcome = with_command(body);
    EXPECT_EQ(outcome.verdict, Verdict::error) << body;
    EXPECT_THAT(outcome.message, HasSubstr("output_0.npy"));
  }
}

TEST_F(Faults, CommandLeavesNoProcessOrFile) {
  const Observation outcome =
      with_command("setsid sleep 100 & echo $! $TMPDIR; touch $TMPDIR/left");
  const size_t space = outcome.last_output.find(' ');
  EXPECT_NE(kill(std::stoi(outcome.last_output), 0), 0);
  const std::string scratch = outcome.last_output.substr(space + 1);
  ASSERT_THAT(scratch, HasSubstr("ulpine-"));
  EXPECT_FALSE(std::filesystem::exists(scratch.substr(0, scratch.size() - 1)));
}

TEST_F(Faults, ASpecSetsItsWorkersThreads) {
  const std::string says = R"(reply '{"status":"error","message":"'$ULPINE_THREADS'"}')";
  spec = "ort:python=" + write_script(folder, worker_script("answered=1; " + says));
  pool.emplace(WorkerLimits{.threads = 2});
  const auto threads = [&](const std::string& more) {
    return run_one(*pool, spec + more, negation(), {floats({1, 2})}).message;
  };
  EXPECT_EQ(threads(",threads=3"), "3");
  EXPECT_EQ(threads(""), "2");
  EXPECT_THAT(refusal([&] { threads(",threads=0"); }), HasSubstr("from 1 to 1024"));
}

}  // namespace
}  // namespace ulpine
