#include <atomic>
#include <cstdio>
#include <memory>

#include "backend/launch.h"
#include "base/error.h"
#include "base/files.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/report_option.h"
#include "cli/scan_text.h"
#include "cli/values.h"
#include "judge/environment.h"
#include "process/installation.h"
#include "tools/scan/documents.h"
#include "tools/scan/unit_scanner.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

struct ScanFlags {
  scan::Selection selection;
  scan::Settings settings;
  std::optional<scan::Baseline> baseline;
  fs::path out;
  fs::path html;
  int jobs = 0;
  bool all = false;
  bool math = false;
  bool json = false;
  bool sarif = false;
  bool print_paths = false;
};

std::vector<scan::UnitResult> scan_units(const std::vector<scan::Unit>& units,
                                         scan::UnitScanner& scanner, int jobs) {
  std::vector<scan::UnitResult> results(units.size());
  std::atomic<size_t> begun = 0;
  Progress progress;
  run_concurrently(units.size(), jobs > 0 ? jobs : available_cores(), [&](size_t i) {
    progress.show(fmt::format("{} of {}: {}", ++begun, units.size(), units[i].file.string()));
    results[i] = scanner.scan(units[i]);
  });
  return results;
}

ExitStatus print_paths(const scan::Tools& tools) {
  print(fmt::format("clang={}\nopt={}\npasses={}\ncuda={}\n", (tools.llvm / "bin/clang").string(),
                    (tools.llvm / "bin/opt").string(), tools.passes().string(),
                    scan::cuda_headers_in(tools.llvm).string()));
  return kAllOk;
}

ExitStatus report(const scan::Findings& findings, const ScanFlags& flags) {
  for (const std::string& warning : findings.warnings) print_warning(warning);
  print(flags.json    ? findings_json(findings)
        : flags.sarif ? findings_sarif(findings, ulpine_version())
                      : scan_text(findings, flags.math, stdout_style()));
  const bool all_failed = findings.failures.size() == findings.files;
  if (!flags.out.empty() && all_failed && was_filled_with(flags.out, "scan")) {
    print_warning(
        fmt::format("nothing was scanned, so {} keeps its earlier results", flags.out.string()));
  } else if (!flags.out.empty()) {
    refill_folder(flags.out, {"scan"}, [&](const fs::path& folder) {
      write_file(folder / "scan.json", findings_json(findings));
      write_file(folder / "scan.sarif", findings_sarif(findings, ulpine_version()));
    });
  }
  if (!flags.html.empty()) write_page(flags.html, "scan", findings_json(findings));
  if (findings.has_baseline && findings.new_sites() > 0) return kFinding;
  return findings.failures.empty() ? kAllOk : kNotJudged;
}

ExitStatus run_scan(const ScanFlags& flags) {
  const auto set_up = [&] {
    return scan::set_up_tools(own_file("share/ulpine/scan/setup"), flags.settings.plugin_names);
  };
  if (flags.print_paths) return print_paths(set_up());
  if (flags.json && flags.sarif) refuse("give --json or --sarif; -o DIR writes both");
  if (flags.selection.inputs.empty()) {
    throw InputError("name something to scan", "see ulpine scan --help");
  }
  const scan::Units gathered = scan::gather_units(flags.selection);
  make_directories(flags.out);
  if (!flags.out.empty()) require_refillable(flags.out, {"scan"});
  scan::UnitScanner scanner(set_up(), flags.settings);
  std::vector<scan::UnitResult> results = scan_units(gathered.units, scanner, flags.jobs);
  for (const scan::UnitResult& result : results) {
    std::fputs(printable_lines(result.plugin_output, "").c_str(), stderr);
  }
  scan::Findings findings = scan::merge(std::move(results), fs::current_path(), flags.all);
  findings.left_out = gathered.left_out;
  if (!gathered.warning.empty()) findings.warnings.insert(gathered.warning);
  if (flags.baseline) compare_with(*flags.baseline, findings);
  return report(findings, flags);
}

void add_move(scan::Selection& selection, Text text) {
  const size_t equals = text.find('=');
  std::string from = text.substr(0, equals);
  from.erase(from.find_last_not_of('/') + 1);
  if (equals == std::string::npos || from.empty() || equals + 1 == text.size()) {
    refuse("write it as OLD=NEW");
  }
  const std::string to = text.substr(equals + 1);
  if (!fs::is_directory(to)) refuse("{} is not a folder", to);
  selection.moves.emplace_back(from, fs::canonical(to));
}

std::vector<Option> input_options(scan::Selection& selection) {
  // The parser drops the --, so the compiler's flags begin with the first word that is one.
  // INPUT takes all the words: without FLAGS still unfilled, the parser would end the verb at --.
  const auto take_word = [&](Text word) {
    const bool is_flag = !selection.flags.empty() || word.starts_with('-') || word.starts_with('@');
    (is_flag ? selection.flags : selection.inputs).push_back(word);
  };
  return {{"INPUT", "INPUT", "compile_commands.json, Bazel's log, or source, .ll or .bc files",
           take_word, true},
          {"FLAGS", "FLAGS", "After --: flags for nvcc, gcc or clang, added to each command",
           take_word},
          list_option("--only", "PATTERN", "Scan only files whose path holds or matches this",
                      selection.only),
          list_option("--exclude", "PATTERN", "Leave out such files", selection.exclude),
          {"--path-map", "OLD=NEW", "The commands' folder OLD is now at NEW",
           [&](Text text) { add_move(selection, text); }, true}};
}

std::vector<Option> setting_options(scan::Settings& settings) {
  const auto take_toolkit = [&](Text text) {
    settings.cuda.headers = scan::cuda_headers_in(fs::absolute(text));
    if (!settings.cuda.headers.empty()) return;
    throw InputError(
        fmt::format("{} is not a CUDA toolkit: it has no include/cuda_runtime.h", text),
        "leave out --cuda-path to have ulpine find one, or use its own headers");
  };
  const auto take_library = [&](Text text) {
    if (!fs::exists(text)) refuse("{} does not exist", text);
    settings.libraries.push_back(fs::absolute(text).lexically_normal());
    settings.libraries.push_back(fs::canonical(text));
  };
  return {
      {"--cuda-path", "DIR", "The CUDA toolkit. Default: each command's own", take_toolkit},
      {"--arch", "ARCH", "Such as sm_70. Default: the newest that each command names",
       [&](Text text) {
         settings.cuda.arch = scan::architecture_named(text);
         if (settings.cuda.arch.empty()) refuse("\"{}\" is not a name such as sm_90", text);
       }},
      {"--library", "PATH", "Report casts in this header or folder at their callers' lines",
       take_library, true},
      list_option("--plugin", "FILE", "Run your own LLVM pass too: a .cpp file or a library",
                  settings.plugin_names),
      switch_option("--no-cache", "Compile and analyse each file again", settings.fresh),
      {"--timeout", "SECONDS",
       fmt::format("For compiling or analysing one file. Default: {}", settings.timeout_seconds),
       [&](Text text) {
         settings.timeout_seconds = parse_amount(text);
         if (settings.timeout_seconds == 0) refuse("it must be more than 0");
       }}};
}

std::vector<Option> output_options(ScanFlags& flags) {
  return {switch_option("--all", "Keep the casts that cannot matter", flags.all),
          switch_option("--math", "List the math functions that each kernel calls", flags.math),
          {"--baseline", "FILE", "An earlier scan's JSON: exit 1 if there are new sites",
           [&](Text file) {
             const std::string text = read_text(file);
             flags.baseline = naming(file, [&] { return scan::parse_baseline(text); });
           }},
          html_option(flags.html),
          json_option(flags.json),
          switch_option("--sarif", "Print SARIF instead", flags.sarif),
          {"-o,--out", "DIR", "Write scan.json and scan.sarif there too",
           [&](Text text) { flags.out = text; }},
          {"-j,--jobs", "N", "Files to compile at once. Default: one for each core",
           [&](Text text) { flags.jobs = parse_whole_number(text, 1, 4096); }},
          {"--seed", "N", "Has no effect: a scan draws nothing at random",
           [](Text text) { parse_whole_number(text, 0, UINT64_MAX); }},
          switch_option("--print-paths", "Print where clang, opt and the passes are, and stop",
                        flags.print_paths)};
}

}  // namespace

Verb scan_verb() {
  const auto flags = std::make_shared<ScanFlags>();
  return {"scan", "Where do these kernels' sources lose precision?",
          "  ulpine scan build/compile_commands.json --only src/kernels\n"
          "  ulpine scan softmax.cu -- -I include -arch=sm_90\n"
          "  ulpine scan bazel.log --baseline known/scan.json",
          concatenated({input_options(flags->selection), setting_options(flags->settings),
                        output_options(*flags)}),
          [flags] { return run_scan(*flags); }};
}

}  // namespace ulpine
