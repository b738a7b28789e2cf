#include <memory>

#include "api/scan.h"
#include "base/error.h"
#include "base/files.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "tools/scan/documents.h"
#include "views/printable.h"
#include "views/scan_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

using Text = const std::string&;

struct ScanFlags : Flags<ScanRequest> {
  bool math = false;
  bool sarif = false;
  bool print_paths = false;
};

ExitStatus print_paths(const scan::Tools& tools) {
  print(fmt::format("clang={}\nopt={}\npasses={}\ncuda={}\n", (tools.llvm / "bin/clang").string(),
                    (tools.llvm / "bin/opt").string(), tools.passes().string(),
                    scan::cuda_headers_in(tools.llvm).string()));
  return kAllOk;
}

ExitStatus run_scan(ScanFlags& flags) {
  if (flags.print_paths) return print_paths(scan_tools(flags));
  if (flags.json && flags.sarif) refuse("give --json or --sarif; -o DIR writes both");
  flags.on_plugin_output = [](std::string_view text) { print_aside(printable_lines(text, "")); };
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json    ? findings_json(reply.report)
        : flags.sarif ? findings_sarif(reply.report)
                      : scan_text(reply.report, flags.math, stdout_style()));
  return finish(reply, flags, "scan", scan::findings_json);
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
