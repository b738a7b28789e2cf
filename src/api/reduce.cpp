#include "api/reduce.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <thread>

#include "api/common/illustrations.h"
#include "artifacts/folders/bug_folder.h"
#include "artifacts/folders/program_folder.h"
#include "base/error.h"
#include "base/seal.h"
#include "base/warnings.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_io.h"
#include "frontends/program/program_subject.h"
#include "judge/exercise/exercise.h"
#include "judge/judge.h"
#include "process/process.h"
#include "tools/programs/program_search.h"
#include "tools/reduce/fewest_mutations.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// Gains that come faster than this are saved together.
constexpr std::chrono::milliseconds kSaveInterval(100);

// Whether the model is the one in the folder that is to be written.
bool resumes(const ReduceRequest& request) {
  std::error_code missing;
  const fs::path source = fs::canonical(request.models.front(), missing);
  return fs::equivalent(source, request.out, missing) ||
         ((source.stem() == "model" || source.stem() == "program") &&
          fs::equivalent(source.parent_path(), request.out, missing));
}

// The same only for a command that is run again.
std::string origin_of(const Case& test_case, const BackendSpec& backend,
                      const ReduceRequest& request) {
  std::string text =
      fmt::format("{} {} {} {} {} {}", fingerprint(test_case.subject->model()), to_string(backend),
                  test_case.judging.against ? to_string(*test_case.judging.against) : "",
                  test_case.judging.seed, test_case.samples.size(), request.test.value_or(""));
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
  explicit Job(ReduceRequest request)
      : request_(std::move(request)),
        runtime_(request_.limits, cores_of(request_.limits)),
        report_{runtime_.environment(), request_.models.front(), request_.out} {}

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
    Case test_case = load_for_search(request_, runtime_);
    if (request_.test) exercise(test_case, runtime_);
    // Taking up an earlier result again replaces the very file.
    const bool resumed = resumes(request_);
    if (resumed) test_case.subject = test_case.subject->changed_to(test_case.subject->model());
    for (const BackendSpec& backend : test_case.backends) {
      const FolderOwner owner{"reduce", backend.name, origin_of(test_case, backend, request_),
                              resumed};
      update([&] { owner_ = owner; });
      const BackendTrial trial =
          naming(request_.models[0], [&] { return search_on(backend, test_case); });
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
    if (as_program(*test_case.subject) != nullptr) {
      if (request_.test) refuse("a program cannot go with --test");
      Examiner examiner(test_case, backend, runtime_, request_.retries);
      examiner.before_run = before_run;
      return reduce_program(examiner, take);
    }
    return reduce_case(test_case, backend, {request_.retries, request_.test, before_run}, runtime_,
                       take);
  }

  ReduceRequest request_;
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
  explicit Saver(const ReduceRequest& request) {
    if (resumes(request) || !was_filled_with(request.out, "report.md")) return;
    try {
      most_nodes_ = load_model(request.out / "model.onnx").graph.nodes.size();
    } catch (const std::runtime_error&) {
      most_nodes_ = SIZE_MAX;  // there is nothing to keep, or saving will say what is wrong
    }
  }

  void save(Job::News& news, bool last, Runtime& runtime) const {
    ReduceReport& report = news.report;
    const Reduction& reduction = *report.reduction;
    if (as_program(*reduction.test_case.subject) != nullptr) {
      // Its repro.py is tried, which takes a compilation.
      if (!last) return require_refillable(report.folder, news.owner);
      write_program_folder(report, news.owner, runtime);
      report.reduction = by_statements(reduction);
      return;
    }
    if (reduction.finished || reduction.test_case.subject->graph().nodes.size() < most_nodes_) {
      return write_bug_folder(report, news.owner, last, runtime);
    }
    require_refillable(report.folder, news.owner);
    if (last) {
      warn("{} keeps its earlier reduction, which is no larger", report.folder.string());
    }
  }

 private:
  size_t most_nodes_ = SIZE_MAX;
};

// Saves each gain, until the search ends or is to be stopped.
Job::News follow(Job& job, const ReduceRequest& request, const Saver& saver, const Hooks& hooks) {
  const Stopwatch clock;
  for (;;) {
    Job::News news = job.await_news();
    ReduceReport& report = news.report;
    report.seconds = clock.seconds();
    const bool late = request.seconds && report.seconds >= *request.seconds;
    if (!news.done && (hooks.interrupted() || late))
      report.stopped_by = late ? "--time" : "a signal";
    if (news.done || !report.stopped_by.empty()) return news;
    if (!report.reduction) continue;
    const Subject& best = *report.reduction->test_case.subject;
    const ProgramSubject* program = as_program(best);
    const auto nodes =
        std::ssize(program != nullptr ? program->trace().statements : best.graph().nodes);
    hooks.progress(fmt::format("run {}: down to {}", report.runs, counted(nodes, "node")));
    if (news.improved) saver.save(news, false, job.runtime());
  }
}

}  // namespace

Reply<ReduceReport> perform(const ReduceRequest& request, const Hooks& hooks) {
  require_bug_folder(request.out);
  const Saver saver(request);
  hooks.catch_interrupts();
  const auto job = std::make_shared<Job>(request);
  std::thread(with_current_resources([job] { job->search(); })).detach();
  Job::News news = follow(*job, request, saver, hooks);
  job->abandon();

  ReduceReport& report = news.report;
  const bool is_program =
      report.reduction && as_program(*report.reduction->test_case.subject) != nullptr;
  if (report.reduction) saver.save(news, true, job->runtime());
  if (news.failure) std::rethrow_exception(news.failure);
  Reply<ReduceReport> reply{report, kFinding};
  if (request.illustrated && !is_program) reply.extras = reduce_extras(report, job->runtime());
  if (!report.reduction) {
    reply.status = report.stopped_by.empty() ? exit_status(report.original->verdict()) : kNotJudged;
  }
  return reply;
}

}  // namespace ulpine
