#include "tools/reduce/reduce.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/seal.h"
#include "cli/bug_folder.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/interrupts.h"
#include "cli/report_option.h"
#include "cli/search_options.h"
#include "cli/values.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_io.h"
#include "judge/judge.h"
#include "process/process.h"
#include "tools/reduce/fewest_mutations.h"
#include "views/json.h"
#include "views/page_extras.h"
#include "views/printable.h"
#include "views/search_text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// Gains that come faster than this are saved together.
constexpr std::chrono::milliseconds kSaveInterval(100);

struct ReduceFlags : SearchFlags {
  fs::path out;
  fs::path html;
  std::optional<std::string> test;
  std::optional<double> seconds;
};

// Whether the model is the one in the folder that is to be written.
bool resumes(const ReduceFlags& flags) {
  std::error_code missing;
  const fs::path source = fs::canonical(flags.models.front(), missing);
  return fs::equivalent(source, flags.out, missing) ||
         (source.stem() == "model" && fs::equivalent(source.parent_path(), flags.out, missing));
}

// The same only for a command that is run again.
std::string origin_of(const Case& test_case, const BackendSpec& backend, const ReduceFlags& flags) {
  std::string text =
      fmt::format("{} {} {} {} {} {}", fingerprint(test_case.subject->model()), to_string(backend),
                  test_case.judging.against ? to_string(*test_case.judging.against) : "",
                  test_case.judging.seed, test_case.samples.size(), flags.test.value_or(""));
  for (const Sample& sample : test_case.samples) {
    for (const auto& [name, value] : sample.given.values) {
      text += fmt::format(" {} {}", name, fingerprint(std::span(&value, 1)));
    }
  }
  return checksum_text(text);
}

// The search has a thread of its own, so that a stop need not wait for a compiler.
class Job {
 public:
  explicit Job(ReduceFlags flags)
      : flags_(std::move(flags)),
        runtime_(flags_.limits, flags_.limits.jobs > 0 ? flags_.limits.jobs : available_cores()),
        report_{runtime_.environment(), flags_.models.front(), flags_.out} {}

  Runtime& runtime() { return runtime_; }

  void search() {
    std::exception_ptr failure;
    try {
      search_backends();
    } catch (const Unsupported& lack) {
      BackendTrial trial = unsupported_result({}, lack.what(), runtime_).trials.front();
      trial.backend = kReference;
      update([&] { report_.original = trial; });
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    failure_ = failure;
    done_ = true;
    ended_.notify_all();
  }

  struct News {
    ReduceReport report;
    FolderOwner owner;
    bool improved;
    bool done;
    std::exception_ptr failure;
  };

  News await_news() {
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, kSaveInterval, [&] { return done_; });
    report_.runs = runs_;
    return {report_, owner_, std::exchange(improved_, false), done_, failure_};
  }

  // The search ends at its next run, if the process lasts that long.
  void abandon() { abandoned_ = true; }

 private:
  template <typename Change>
  void update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
  }

  // The first backend that fails is the one to reduce for.
  void search_backends() {
    Case test_case = load_for_search(flags_, runtime_);
    // Taking up an earlier result again replaces the very file.
    const bool resumed = resumes(flags_);
    if (resumed) test_case.subject = test_case.subject->changed_to(test_case.subject->model());
    for (const BackendSpec& backend : test_case.backends) {
      const FolderOwner owner{"reduce", backend.name, origin_of(test_case, backend, flags_),
                              resumed};
      update([&] { owner_ = owner; });
      const BackendTrial trial =
          naming(flags_.models[0], [&] { return search_on(backend, test_case); });
      update([&] {
        if (!report_.original || trial.verdict() > report_.original->verdict()) {
          report_.original = trial;
        }
      });
      if (is_finding(trial.verdict())) return;
    }
  }

  BackendTrial search_on(const BackendSpec& backend, const Case& test_case) {
    const auto before_run = [&](size_t, int times) {
      if (abandoned_) throw std::runtime_error("stopped");
      runs_ += times;
    };
    const TakeReduction take = [&](const Reduction& reduction) {
      update([&] {
        report_.reduction = reduction;
        improved_ = true;
      });
    };
    return reduce_case(test_case, backend, {flags_.retries, flags_.test, before_run}, runtime_,
                       take);
  }

  ReduceFlags flags_;
  Runtime runtime_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<int64_t> runs_ = 0;

  std::mutex mutex_;
  std::condition_variable ended_;
  ReduceReport report_;
  FolderOwner owner_;
  bool improved_ = false;
  bool done_ = false;
  std::exception_ptr failure_;
};

// A command that is run again begins with the whole model, which must not take the place of what
// it had come to before.
class Saver {
 public:
  explicit Saver(const ReduceFlags& flags) {
    if (resumes(flags) || !was_filled_with(flags.out, "report.md")) return;
    try {
      most_nodes_ = load_model(flags.out / "model.onnx").graph.nodes.size();
    } catch (const std::runtime_error&) {
      most_nodes_ = SIZE_MAX;  // there is nothing to keep, or saving will say what is wrong
    }
  }

  void save(Job::News& news, bool last, Runtime& runtime) const {
    ReduceReport& report = news.report;
    const Reduction& reduction = *report.reduction;
    if (reduction.finished || reduction.test_case.subject->graph().nodes.size() < most_nodes_) {
      return write_bug_folder(report, news.owner, last, runtime);
    }
    require_refillable(report.folder, news.owner);
    if (last) {
      print_warning(fmt::format("{} keeps its earlier reduction, which is no larger",
                                report.folder.string()));
    }
  }

 private:
  size_t most_nodes_ = SIZE_MAX;
};

// Saves each gain, until the search ends or is to be stopped.
Job::News follow(Job& job, const ReduceFlags& flags, const Saver& saver) {
  const Stopwatch clock;
  Progress progress;
  for (;;) {
    Job::News news = job.await_news();
    ReduceReport& report = news.report;
    report.seconds = clock.seconds();
    const bool late = flags.seconds && report.seconds >= *flags.seconds;
    if (!news.done && (was_interrupted() || late)) report.stopped_by = late ? "--time" : "a signal";
    if (news.done || !report.stopped_by.empty()) return news;
    if (!report.reduction) continue;
    const auto nodes = std::ssize(report.reduction->test_case.subject->graph().nodes);
    progress.show(fmt::format("run {}: down to {}", report.runs, counted(nodes, "node")));
    if (news.improved) saver.save(news, false, job.runtime());
  }
}

ExitStatus run_reduce(const ReduceFlags& flags) {
  require_bug_folder(flags.out);
  const Saver saver(flags);
  catch_interrupts();
  const auto job = std::make_shared<Job>(flags);
  std::thread(with_current_resources([job] { job->search(); })).detach();
  Job::News news = follow(*job, flags, saver);
  job->abandon();

  ReduceReport& report = news.report;
  if (report.reduction) saver.save(news, true, job->runtime());
  if (news.failure) std::rethrow_exception(news.failure);
  print(flags.json ? reduce_json(report) : reduce_text(report, stdout_style()));
  if (!flags.html.empty()) {
    write_page(flags.html, "reduce", reduce_json(report), reduce_extras(report, job->runtime()));
  }
  if (report.reduction) return kFinding;
  return report.stopped_by.empty() ? status_after(*report.original) : kNotJudged;
}

std::vector<Option> own_options(ReduceFlags& flags) {
  using Text = const std::string&;
  return {{.names = "-o,--out",
           .value = "DIR",
           .help = "The folder to write",
           .take = [&](Text text) { flags.out = text; },
           .required = true},
          {"--test", "COMMAND",
           "Let this shell command decide. It is given a candidate's folder, and exits with 0 "
           "while the bug is there",
           [&](Text text) { flags.test = text; }},
          {"--time", "SECONDS", "Stop then, with the best so far",
           [&](Text text) { flags.seconds = parse_amount(text); }},
          html_option(flags.html)};
}

}  // namespace

Verb reduce_verb() {
  const auto flags = std::make_shared<ReduceFlags>();
  return {"reduce", "What is the smallest model that still shows it, as a report to file?",
          "  ulpine reduce model.onnx -o bug/\n"
          "  ulpine reduce model.onnx -b iree:opt=O3 --input x.npy --time 600 -o bug/\n"
          "  ulpine reduce model.onnx --test ./still_fails.sh -o bug/",
          search_options(*flags, own_options(*flags)), [flags] { return run_reduce(*flags); }};
}

}  // namespace ulpine
