#include "tools/bisect/bisect.h"

#include <algorithm>
#include <memory>

#include "artifacts/repro/unit_test.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/report_option.h"
#include "cli/search_options.h"
#include "judge/judge.h"
#include "tools/bisect/split.h"
#include "views/json.h"
#include "views/page_extras.h"
#include "views/printable.h"
#include "views/search_text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

struct BisectFlags : SearchFlags {
  BisectOptions search;
  std::optional<fs::path> test_file;
  UnitTestOptions test;
  std::optional<std::string> node;
  fs::path html;
};

SearchMode parse_mode(std::string_view text) {
  std::string name = lowercase(text);
  std::ranges::replace(name, '_', '-');
  if (name != "fixed-start" && name != "uniform")
    refuse("\"{}\" is not fixed-start or uniform", text);
  return name == "uniform" ? SearchMode::uniform : SearchMode::fixed_start;
}

size_t find_node(const Model& model, const std::string& name, const std::string& source) {
  const std::vector<Node>& nodes = model.graph.nodes;
  Names labels(nodes.size());
  std::ranges::transform(nodes, labels.begin(), &Node::label);
  if (const auto found = std::ranges::find(labels, name); found != labels.end()) {
    return found - labels.begin();
  }
  throw InputError(fmt::format("--node: {} has no node \"{}\"", source, name),
                   fmt::format("did you mean {}?", nearest_match(name, labels)));
}

class TestWriter {
 public:
  TestWriter(const BisectFlags& flags, Runtime& runtime)
      : file_(flags.test_file), options_(flags.test), runtime_(runtime) {
    if (!file_ && (flags.node || options_.synthetic || !options_.framework.empty())) {
      refuse("--framework, --synthetic and --node go with --emit-test");
    }
    if (options_.framework.empty()) options_.framework = "onnxruntime";
    options_.tolerance_level = flags.judging.tolerance_level;
    if (file_) require_unit_test(*file_, options_);
  }

  // Later tests are FILE_2.py and so on. The search is worth showing even without them.
  void write(Examiner& examiner, int64_t sample, const NodeSet& group, BisectReport& report) {
    if (!file_) return;
    fs::path file = *file_;
    if (++written_ > 1) {
      file.replace_filename(
          fmt::format("{}_{}{}", file.stem().string(), written_, file.extension().string()));
    }
    const BackendSpec& backend = examiner.backend();
    options_.compiled = backend.name == "inductor" || option_text(backend, "mode") == "static";
    try {
      const SplitModel split = split_at(examiner.choose_sample(sample), group, runtime_);
      for (const fs::path& path :
           write_unit_test(file, split, examiner.judging(), options_, runtime_)) {
        report.test_files.push_back(path);
      }
    } catch (const Unsupported& lack) {
      refusal_ = {
          fmt::format("cannot write {}: {}", file.string(), lack.what()),
          options_.framework == "onnxruntime" ? "" : "--framework onnxruntime takes any operator"};
    } catch (const InputError& error) {
      refusal_ = {error.what(), error.hint()};
    }
  }

  const std::optional<Refusal>& refusal() const { return refusal_; }

 private:
  std::optional<fs::path> file_;
  UnitTestOptions options_;
  Runtime& runtime_;
  int written_ = 0;
  std::optional<Refusal> refusal_;
};

void search_on(const BackendSpec& backend, const Case& test_case, const BisectFlags& flags,
               Runtime& runtime, TestWriter& tests, BisectReport& report) {
  Examiner examiner(test_case, backend, runtime, flags.retries);
  if (flags.node) {
    const size_t node = find_node(test_case.subject->model(), *flags.node, report.model);
    return tests.write(examiner, test_case.samples.front().number, {node}, report);
  }
  Progress progress;
  examiner.before_run = [&](size_t nodes, int) {
    progress.show(fmt::format("run {}: {} on {}", examiner.runs() + 1,
                              counted(static_cast<int64_t>(nodes), "node"), to_string(backend)));
  };
  report.searches.push_back(naming(report.model, [&] { return bisect(examiner, flags.search); }));
  for (const Suspect& suspect : report.searches.back().suspects) {
    tests.write(examiner, suspect.failure.sample, suspect.group, report);
  }
}

ExitStatus run_bisect(const BisectFlags& flags) {
  Runtime runtime(flags.limits, 1);
  TestWriter tests(flags, runtime);
  BisectReport report{runtime.environment(), flags.models.front(), words_to_repeat(flags)};
  report.repeated.insert(report.repeated.end(), {"-o", free_path("bug")});
  PageExtras extras;
  try {
    Case test_case = load_for_search(flags, runtime);
    if (flags.node) test_case.backends.resize(1);
    for (const BackendSpec& backend : test_case.backends) {
      search_on(backend, test_case, flags, runtime, tests, report);
    }
    if (!flags.html.empty()) extras = bisect_extras(report, test_case, runtime);
  } catch (const Unsupported& lack) {
    report.searches.push_back({.trials = unsupported_result({}, lack.what(), runtime).trials});
    report.searches.back().trials.front().backend = kReference;
  }
  print(flags.json ? bisect_json(report) : bisect_text(report, stdout_style()));
  write_page(flags.html, "bisect", bisect_json(report), extras);
  if (tests.refusal()) throw InputError(tests.refusal()->message, tests.refusal()->hint);

  ExitStatus status = kAllOk;
  for (const Bisection& search : report.searches) {
    const ExitStatus own = status_after(search.trials.front());
    if (status != kFinding && own != kAllOk) status = own;
  }
  return status;
}

std::vector<Option> own_options(BisectFlags& flags) {
  using Text = const std::string&;
  return {{"--mode", "fixed-start|uniform",
           "Search by ever longer beginnings of the model (default), or by equal segments",
           [&](Text text) { flags.search.mode = parse_mode(text); }},
          switch_option("--all", "Go on past each suspect, and list every faulty place",
                        flags.search.all),
          {"--emit-test", "FILE", "Write a unit test of the suspect that runs without ulpine",
           [&](Text text) { flags.test_file = text; }},
          {"--framework", "NAME", "Of that test: paddle, torch, jax or onnxruntime (default)",
           [&](Text text) { flags.test.framework = text; }},
          switch_option("--synthetic", "That test draws its tensors, and holds none of yours",
                        flags.test.synthetic),
          {"--node", "NAME", "Write that test for this node, with no search",
           [&](Text text) { flags.node = text; }},
          html_option(flags.html)};
}

}  // namespace

Verb bisect_verb() {
  const auto flags = std::make_shared<BisectFlags>();
  return {"bisect", "At which node, and in which compiler pass, does it go wrong?",
          "  ulpine bisect model.onnx\n"
          "  ulpine bisect model.onnx -b tvm:passes=FuseOps+FuseTIR --all --samples 5\n"
          "  ulpine bisect model.onnx -b paddle --emit-test test_bug.py --framework paddle",
          search_options(*flags, own_options(*flags)), [flags] { return run_bisect(*flags); }};
}

}  // namespace ulpine
