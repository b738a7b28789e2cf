#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/interrupts.h"
#include "cli/report_option.h"
#include "cli/values.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/model_io.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "process/process.h"
#include "tools/precision/load_measured.h"
#include "tools/precision/measure.h"
#include "tools/precision/spelling.h"
#include "views/precision_report.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using namespace precision;
using Text = const std::string&;

constexpr int64_t kUsualSamples = 4;

struct PrecisionFlags : CommonFlags {
  std::vector<DType> dtypes;
  TargetOptions target;
  Method method;
  std::optional<double> seconds;
  bool keep_f32 = false;
  ErrorLimit max_error;
  std::optional<fs::path> out, csv;
  fs::path html;
  std::set<std::string> used;  // the long names of the options that were given
};

void refuse_any(const PrecisionFlags& flags, std::initializer_list<const char*> names,
                std::string_view reason) {
  for (const char* name : names) {
    if (flags.used.contains(name)) refuse("{} {}", name, reason);
  }
}

ExitStatus status_of(Verdict gravest) {
  return gravest == Verdict::ok ? kAllOk : is_finding(gravest) ? kFinding : kNotJudged;
}

ExitStatus run_keep_f32(const PrecisionFlags& flags) {
  refuse_any(flags,
             {"--attr", "--range", "--backward", "--strategy", "--metric", "--evaluations",
              "--time", "--batch", "--no-subnormals", "--scale", "--perturb"},
             "has no use with --keep-f32");
  if (flags.models.size() > 1 || flags.dtypes.size() > 1)
    refuse("--keep-f32 takes one model and one type");
  const DType dtype = flags.dtypes.empty() ? DType::f16 : flags.dtypes.front();
  if (dtype == DType::f32) refuse("--keep-f32 needs --dtype f16 or bf16");
  MixedReport report{flags.models.front()};
  if (names_operator(report.model) && read_operator(report.model)) {
    refuse("--keep-f32 is for a model, and {} is an operator", report.model);
  }
  name_unread_files(report.model, flags.inputs.values);
  Case target = load_plain_case(report.model, flags.inputs);
  target.backends = flags.backends;
  target.judging.seed = flags.seed.value_or(0);
  Runtime runtime(flags.limits, 1);
  for (const BackendSpec& backend : flags.backends) runtime.pool().describe(backend);
  exercise(target, runtime);
  const Stopwatch clock;
  report.result = naming(report.model, [&] {
    Progress progress;
    return keep_f32(target, dtype, flags.max_error,
                    flags.samples != 0 ? flags.samples : kUsualSamples, runtime,
                    [&](std::string_view step) { progress.show(step); });
  });
  report.seconds = clock.seconds();
  const MixedPrecision& result = report.result;
  if (flags.out && result.met()) {
    refill_folder(*flags.out, {"precision"}, [&](const fs::path& draft) {
      save_model(result.model, draft / "model.onnx");
      write_values(draft, "input", result.inputs, result.model.graph.inputs);
      write_values(draft, "output", result.exact, result.model.graph.outputs);
      write_file(draft / "nodes.csv", mixed_csv(report));
      report.saved = *flags.out / "model.onnx";
      write_file(draft / "precision.json", mixed_json(report));
    });
  }
  if (flags.csv) write_csv(*flags.csv, mixed_csv(report));
  print(flags.json ? mixed_json(report) : mixed_text(report, stdout_style()));
  write_page(flags.html, "precision", mixed_json(report));
  Verdict gravest = result.met() ? Verdict::ok : Verdict::wrong;
  for (const BackendError& run : result.backends) gravest = std::max(gravest, run.verdict);
  return status_of(gravest);
}

// A target, or why there is none.
struct Task {
  std::shared_ptr<const MeasuredModel> target;
  std::vector<BackendSpec> backends;
  std::string lacked;
};

Task make_task(const std::string& source, std::optional<DType> dtype, const PrecisionFlags& flags) {
  TargetOptions options = flags.target;
  options.inputs = flags.inputs;
  options.alone = flags.method.batch == 1;
  Task task{.backends = flags.backends};
  try {
    task.target = std::make_shared<const MeasuredModel>(load_measured(source, dtype, options));
    make_plan(*task.target, flags.method);  // refuses before any work is done
    if (task.backends.empty() && !task.target->is_operator && is_saved_case(source)) {
      task.backends = load_case(source, {}, {flags.trust}, [](Case& stored) {
                        stored.judging.against.reset();
                      }).backends;
    }
  } catch (const Unsupported& lack) {
    task.target = std::make_shared<const MeasuredModel>(
        MeasuredModel{.name = source, .dtype = dtype.value_or(DType::f32)});
    task.lacked = lack.what();
  }
  if (task.backends.empty())
    task.backends = {parse_spec(needs_framework(task.target->model) ? "torch" : "ort")};
  return task;
}

// One case goes into the folder itself, and each of several into its own.
void save_results(std::vector<Measurement>& results, const fs::path& out, Runtime& runtime) {
  refill_folder(out, {"precision"}, [&](const fs::path& draft) {
    std::multiset<std::string> taken;
    for (Measurement& result : results) {
      if (!result.worst()) continue;
      const MeasuredModel& target = *result.target;
      std::string name = file_name_for(fmt::format(
          "{}{}-{}-{}", target.is_operator ? lowercase(target.name) : model_name(target.name),
          target.backward ? "-backward" : "", info(target.dtype).short_name,
          to_string(result.asked)));
      if (const size_t count = taken.count(*taken.insert(name)); count > 1)
        name += fmt::format("-{}", count);
      save_worst(result, results.size() == 1 ? draft : draft / name, runtime);
      result.saved = results.size() == 1 ? out : out / name;
    }
    write_file(draft / "precision.json", precision_json(results, runtime.environment()));
    write_file(draft / "results.csv", precision_csv(results));
    write_file(draft / "profile.csv", profile_csv(results));
  });
}

std::vector<Measurement> measure_all(std::span<const Task> tasks, const PrecisionFlags& flags,
                                     Runtime& runtime) {
  Method method = flags.method;
  method.seed = flags.seed.value_or(0);
  std::vector<Measurement> results;
  Progress progress;
  for (const auto& [target, backends, lacked] : tasks) {
    for (const BackendSpec& backend : backends) {
      if (was_interrupted()) return results;
      if (!lacked.empty()) {
        results.push_back({target, method, backend, backend, {}, {}, Verdict::unsupported, lacked});
        continue;
      }
      double shown = -1;
      const auto watch = [&](int64_t done, int64_t planned, double seconds) {
        if (seconds > shown + 0.1) {
          shown = seconds;
          progress.show(fmt::format("{} on {}: {} of {}", target->name, backend.name, grouped(done),
                                    grouped(planned)));
        }
        return !was_interrupted() && seconds < flags.seconds.value_or(HUGE_VAL);
      };
      results.push_back(measure(target, backend, method, runtime, watch));
    }
  }
  return results;
}

ExitStatus run(const PrecisionFlags& flags) {
  if ((flags.out && flags.out->empty()) || (flags.csv && flags.csv->empty()))
    refuse("--out and --csv need a name");
  if (flags.out && extension_of(*flags.out) == ".onnx") {
    throw InputError(fmt::format("--out names a folder, not {}", flags.out->string()),
                     "the model is written as DIR/model.onnx");
  }
  if (flags.out) require_refillable(*flags.out, {"precision"});
  if (flags.csv) require_csv_place(*flags.csv);
  if (flags.keep_f32) return run_keep_f32(flags);
  refuse_any(flags, {"--max-error", "--samples"}, "needs --keep-f32");
  if (!flags.method.is_predoo())
    refuse_any(flags, {"--scale", "--perturb"}, "needs --strategy random or guided");
  if (flags.method.strategy == StrategyKind::exhaustive) {
    refuse_any(flags, {"--evaluations"},
               "has no use with --strategy exhaustive; --range tries fewer");
  }

  // The backend gets one core, and the reference works beside it on the others.
  Runtime runtime(flags.limits, std::numeric_limits<int>::max());
  runtime.leave_one_core();
  for (const BackendSpec& backend : flags.backends) runtime.pool().start(backend);
  std::vector<Task> tasks;
  for (const std::string& source : flags.models) {
    if (flags.dtypes.empty()) tasks.push_back(make_task(source, std::nullopt, flags));
    for (const DType dtype : flags.dtypes) tasks.push_back(make_task(source, dtype, flags));
  }
  for (const BackendSpec& backend : flags.backends) runtime.pool().describe(backend);
  catch_interrupts();
  std::vector<Measurement> results = measure_all(tasks, flags, runtime);
  // A folder that cannot be written must not cost the figures.
  const auto show = [&] {
    print(flags.json ? precision_json(results, runtime.environment())
                     : precision_text(results, stdout_style()));
  };
  try {
    const bool measured =
        std::ranges::any_of(results, [](const Measurement& each) { return bool(each.worst()); });
    const auto may_write = [&](const fs::path& path, bool holds_results) {
      if (measured || !holds_results) return true;
      print_warning(
          fmt::format("nothing was measured, so {} keeps its earlier results", path.string()));
      return false;
    };
    if (flags.out && may_write(*flags.out, was_filled_with(*flags.out, "precision")))
      save_results(results, *flags.out, runtime);
    if (flags.csv && may_write(*flags.csv, fs::is_regular_file(*flags.csv)))
      write_csv(*flags.csv, precision_csv(results));
  } catch (const InputError&) {
    for (Measurement& result : results) result.saved.clear();
    show();
    throw;
  }
  show();
  write_page(flags.html, "precision", precision_json(results, runtime.environment()));
  Verdict gravest = was_interrupted() ? Verdict::inconclusive : Verdict::ok;
  for (const Measurement& result : results) gravest = std::max(gravest, result.verdict);
  return status_of(gravest);
}

size_t choice(Text text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, lowercase(text));
  if (found == names.end()) refuse("\"{}\" is not one of {}", text, fmt::join(names, ", "));
  return found - names.begin();
}

void add_dtypes(std::string_view text, std::vector<DType>& dtypes) {
  const size_t comma = text.find(',');
  std::string name = lowercase(trim(text.substr(0, comma)));
  name.erase(0, name.rfind('.') + 1);
  if (name.starts_with("fp")) name.erase(1, 1);
  const auto dtype = dtype_from_name(name == "half" ? "f16" : name == "float" ? "f32" : name);
  if (!dtype || !is_measured(*dtype))
    refuse("\"{}\" is not f16, bf16 or f32", text.substr(0, comma));
  if (std::ranges::count(dtypes, *dtype) == 0) dtypes.push_back(*dtype);
  if (comma != text.npos) add_dtypes(text.substr(comma + 1), dtypes);
}

// "20000" or "1e6"
int64_t parse_count(Text text, double highest) {
  const double count = parse_amount(text);
  if (count < 1 || count > highest || count != std::floor(count)) {
    refuse("\"{}\" is not a whole number from 1 to {}", text, grouped(std::llround(highest)));
  }
  return std::llround(count);
}

std::vector<Option> subject_options(PrecisionFlags& flags) {
  std::vector<Option> options = model_options(flags, "ort, or torch for what ONNX lacks");
  for (Option& option : options) {
    if (option.names == "MODEL") {
      option.names = option.value = "SUBJECT";
      option.help = "An operator, such as elu or LeakyRelu, or a small model; or several";
    }
    if (option.names == "--input")
      option.help = "Holds an input at this value: a .npy file, or a literal such as 2xf32=1,2";
    if (option.names == "--shape") {
      option.value = "[NAME=]8x128";
      option.help = "The shape of an input";
    }
    if (option.names == "--samples")
      option.help =
          fmt::format("With --keep-f32: sets of inputs to generate. Default: {}", kUsualSamples);
  }
  return concatenated(
      {options,
       {{"--dtype", "TYPE", "f16, bf16 or f32; repeatable. Default: f32, or a model's own",
         [&](Text text) { add_dtypes(text, flags.dtypes); }, true},
        list_option("--attr", "NAME=VALUE", "An attribute of the operator, such as alpha=0.2",
                    flags.target.attributes),
        list_option(
            "--range", "[NAME=]LOW:HIGH",
            "Where to search; one number holds the input at it. Default: all of the type for a "
            "pointwise operator, else -64:64",
            flags.target.ranges),
        switch_option("--backward", "Measure the gradient, through the framework's autodiff",
                      flags.target.backward)}});
}

std::vector<Option> method_options(PrecisionFlags& flags) {
  Method& method = flags.method;
  return {{"--strategy", "NAME", "search (default), exhaustive, or Predoo's random or guided",
           [&](Text text) {
             method.strategy = static_cast<StrategyKind>(choice(text, kStrategyNames));
           }},
          {"--metric", "NAME",
           "Seek only this error: ulp, abs or rel; or mean-abs, with Predoo's strategies",
           [&](Text text) { method.metric = static_cast<Metric>(choice(text, kMetricNames)); }},
          {"--evaluations", "N", "How many inputs to try. Default: about a second's worth",
           [&](Text text) { method.evaluations = parse_count(text, 1e15); }},
          {"--time", "SECONDS", "Stop each measurement after this long",
           [&](Text text) { flags.seconds = parse_amount(text); }},
          {"--batch", "N", "Inputs in one call of the backend; 1 keeps the shapes as given",
           [&](Text text) { method.batch = parse_count(text, 1 << 24); }},
          {"--no-subnormals", "",
           "Leave out subnormal inputs and results, which some backends flush to zero",
           [&](Text) { method.subnormals = false; }},
          {"--scale", "X", "Predoo's strategies draw from N(0,1) times this. Default: 1",
           [&](Text text) { method.scale = parse_amount(text); }},
          {"--perturb", "A,B,...", "What they add to an input. Default: 1e-4,1e-6,1e-8",
           [&](Text text) {
             method.perturbations = read_numbers(text);
             if (method.perturbations.empty()) refuse("it needs at least one number");
           }}};
}

std::vector<Option> result_options(PrecisionFlags& flags) {
  return {switch_option("--keep-f32", "Find the nodes of a model that must stay float32",
                        flags.keep_f32),
          {"--max-error", "X|X%",
           "With --keep-f32: the absolute error that an output may have, or a share of its largest "
           "value. Default: 1%",
           [&](Text text) {
             const bool relative = text.ends_with('%');
             flags.max_error = {relative ? parse_share(text) : parse_amount(text), relative};
           }},
          {"-o,--out", "DIR", "Gets the worst input as a case, or the mixed model, and CSV files",
           [&](Text text) { flags.out = text; }},
          {"--csv", "FILE", "Write the table as CSV", [&](Text text) { flags.csv = text; }},
          html_option(flags.html),
          json_option(flags.json)};
}

}  // namespace

Verb precision_verb() {
  const auto flags = std::make_shared<PrecisionFlags>();
  std::vector<Option> options =
      concatenated({subject_options(*flags), method_options(*flags), result_options(*flags),
                    limit_options(flags->limits)});
  for (Option& option : options) {
    option.take = [&used = flags->used, original = option](Text text) {
      used.insert(original.names);
      original.take(text);
    };
  }
  return {"precision", "How inaccurate can this operator get, and on which input?",
          "  ulpine precision elu --dtype bf16 -b torch -b tensorflow\n"
          "  ulpine precision tanh --strategy exhaustive -o worst/\n"
          "  ulpine precision model.onnx --keep-f32 --max-error 0.01 -o mixed/",
          std::move(options), [flags] { return run(*flags); }};
}

}  // namespace ulpine
