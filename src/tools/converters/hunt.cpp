#include "tools/converters/hunt.h"

#include <algorithm>

#include "base/error.h"
#include "base/seal.h"
#include "frontends/onnx/onnx_subject.h"
#include "process/process.h"
#include "tools/converters/converter.h"

namespace ulpine::diff {
namespace {

constexpr size_t kIdLength = 10;

struct Test {
  Case test_case;
  ModelPair pair;
};

Test run_test(const Hunt& hunt, int64_t number, Runtime& runtime) {
  Random random(mix(hunt.seed, number));
  std::optional<Generated> generated;
  if (hunt.near_misses && (!hunt.graphs || number % 2 == 1))
    generated = generate_near_miss(random, hunt.generate);
  if (!generated) generated = generate_graph(random, hunt.generate);
  Test test{{onnx_subject(*generated->model)}};
  for (const std::vector<Data>& inputs : generated->input_sets) {
    std::vector<Sample>& samples = test.test_case.samples;
    samples.push_back(sample_of(*generated->model, inputs, std::ssize(samples)));
  }
  const Settings settings{.a_name = "the model", .b_name = "the converted model", .effects = 0};
  test.pair = compare_through(test.test_case, hunt.command, settings, runtime);
  return test;
}

class Hunter {
 public:
  Hunter(const Hunt& hunt, Runtime& runtime) : hunt_(hunt), runtime_(runtime) {}

  HuntResult run() {
    while (!is_over() && result_.tests < hunt_.count.value_or(INT64_MAX)) {
      const int64_t left = hunt_.count.value_or(INT64_MAX) - result_.tests;
      std::vector<std::optional<Test>> tests(std::min<int64_t>(runtime_.concurrency(), left));
      run_concurrently(tests.size(), runtime_.concurrency(), [&](size_t i) {
        try {
          tests[i] = run_test(hunt_, result_.tests + static_cast<int64_t>(i), runtime_);
        } catch (const UnusableConverter&) {
          throw;
        } catch (const InputError&) {
          tests[i].reset();  // the reference refuses the model
        }
      });
      for (const std::optional<Test>& test : tests) {
        // The signal may have ended the converter too.
        if (hunt_.interrupted()) break;
        ++result_.tests;
        ++result_.outcomes[test ? std::string(name_of(test->pair.result.verdict)) : "invalid"];
        if (test && test->pair.shows_a_bug()) record(*test);
      }
      hunt_.on_progress(result_);
    }
    result_.seconds = clock_.seconds();
    return std::move(result_);
  }

 private:
  bool is_over() const {
    return hunt_.interrupted() || clock_.seconds() >= hunt_.seconds.value_or(HUGE_VAL);
  }

  void record(const Test& test) {
    const auto [known, is_new] = bug_of_symptom_.try_emplace(symptom_of(test.pair));
    if (is_new) {
      FailingPair small = with_failing_inputs(test.pair, test.test_case);
      try {
        small = shrink_through(small, hunt_.command, runtime_, [&] { return is_over(); });
      } catch (const std::runtime_error&) {
        small.pair = test.pair;  // the reference cannot run it, and so cannot cut it
      }
      const std::string symptom = symptom_of(small.pair);
      const auto same = std::ranges::find(result_.bugs, symptom, &ConverterBug::symptom);
      known->second = same - result_.bugs.begin();
      if (same == result_.bugs.end()) {
        result_.bugs.push_back({checksum_text(symptom).substr(0, kIdLength), symptom,
                                small.pair.result.verdict,
                                std::ssize(small.pair.a->graph().nodes)});
        hunt_.on_bug(result_.bugs.back(), small);
      }
    }
    ++result_.bugs[known->second].tests;
  }

  const Hunt& hunt_;
  Runtime& runtime_;
  Stopwatch clock_;
  std::map<std::string, size_t> bug_of_symptom_;  // of a test, before it is shrunk
  HuntResult result_;
};

}  // namespace

HuntResult hunt_for_bugs(const Hunt& hunt, Runtime& runtime) { return Hunter(hunt, runtime).run(); }

}  // namespace ulpine::diff
