#include "tools/scan/unit_scanner.h"

#include <array>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/ulimits.h"
#include "tools/scan/documents.h"
#include "tools/scan/program.h"

namespace ulpine::scan {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCacheFolder = "scan-results-1";
constexpr std::string_view kModule = "module.bc";
constexpr std::string_view kError = "error.txt";
constexpr std::string_view kErrorAsNvcc = "error-as-nvcc.txt";
constexpr int kBadPlugin = 2;  // ulpine-scan's exit status; it prints the plugin's index and why
constexpr std::array kPathVariables = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};

// Where clang looks for headers, apart from its own folders and those of the including files.
Words search_folders(const Words& words, const fs::path& directory) {
  Words folders = {directory, "/usr/local/include"};
  for (size_t i = 0; i < words.size(); ++i) {
    for (const std::string_view flag : {"-I", "-isystem", "-iquote", "-idirafter"}) {
      if (!words[i].starts_with(flag)) continue;
      const bool apart = words[i] == flag && i + 1 < words.size();
      folders.push_back(directory / (apart ? words[i + 1] : words[i].substr(flag.size())));
    }
  }
  for (const char* name : kPathVariables) {
    const std::string_view list = std::getenv(name) != nullptr ? std::getenv(name) : "";
    for (const auto part : std::views::split(list, ':')) {
      folders.push_back(directory / std::string(part.begin(), part.end()));
    }
  }
  return folders;
}

// Clang's errors, without the lists of includes and candidates around them.
std::string errors_in(std::string_view output) {
  std::string kept;
  int count = 0;
  for (const auto part : std::views::split(output, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (line.find("error: ") != std::string_view::npos && !mentions(line, {"too many errors"}) &&
        ++count <= 3) {
      kept.append(line.substr(0, 500)).push_back('\n');
    }
  }
  return std::string(trim(kept.empty() ? output.substr(0, 1000) : kept));
}

std::string error_of(std::string_view program, const Finished& finished) {
  if (!finished.accident.empty()) {
    std::string error = fmt::format("{} {}", program, finished.accident);
    require_no_ulimit_behind(error, finished.output);
    return error;
  }
  const std::string errors = errors_in(finished.output);
  require_no_ulimit_behind(errors);
  return errors.empty() ? fmt::format("{} ended with status {}", program, finished.status) : errors;
}

std::string hint_for(std::string_view error) {
  if (mentions(error, {"took more than"})) return "raise --timeout";
  if (mentions(error, {"gpu architecture", "gpu arch"})) return "choose another with --arch";
  if (!mentions(error, {"file not found"})) return "";
  if (mentions(error, {"'cuda", "'cublas", "'cudnn", "'curand", "'cusparse", "'cusolver", "'cufft",
                       "'nccl", "'nvrtc", "'crt/", "'cub/", "'thrust/", "'nv/"})) {
    return "if that header is CUDA's, name a toolkit that has it with --cuda-path";
  }
  return "add its folder with `-- -I DIR`; if the tree has moved, use --path-map OLD=NEW; if the "
         "build generates the header, build first";
}

// gcc has machine flags that clang lacks.
bool drop_refused_flags(Words& words, std::string_view output) {
  return std::erase_if(words, [&](const std::string& word) {
           if (!word.starts_with("-m") && !word.starts_with("-f")) return false;
           const size_t equals = word.find('=');
           const std::string name =
               word.substr(0, equals == std::string::npos ? equals : equals + 1);
           return output.starts_with("clang: error") &&
                  (output.find("'" + word + "'") != std::string::npos ||
                   output.find("option '" + name + "'") != std::string::npos);
         }) > 0;
}

}  // namespace

UnitScanner::UnitScanner(Tools tools, Settings settings)
    : tools_(std::move(tools)), settings_(std::move(settings)) {}

UnitResult UnitScanner::scan(const Unit& unit) {
  if (!unit.problem.empty()) return {.failure = Failure{unit.file, unit.problem, unit.hint}};
  const bool is_source = !unit.recipe.language.empty();
  const ClangCommand command =
      is_source ? clang_command(unit, tools_, settings_.cuda) : ClangCommand{};
  UnitResult result;
  if (!command.warning.empty()) result.warnings.push_back(command.warning);

  Words key = command.words;
  // The outline of a toolkit that lies beside the passes is the same in each build of them.
  std::erase(key, "--cuda-path=" + (tools_.folder / "cuda").string());
  key.insert(key.end(), command.as_nvcc.begin(), command.as_nvcc.end());
  key.push_back(unit.file);
  for (const char* name : kPathVariables) {
    key.emplace_back(std::getenv(name) != nullptr ? std::getenv(name) : "");
  }
  const CacheEntry entry(tools_.folder.parent_path() / kCacheFolder / digest_of(key), digests_,
                         search_folders(command.words, unit.directory));
  result.cached = !settings_.fresh && entry.is_current();
  if (!result.cached) {
    entry.clear();
    if (is_source) {
      compile(unit, command, entry, result);
    } else {
      entry.seal({unit.file});
    }
  }
  if (fs::exists(entry / kError)) {
    const std::string error = read_text(entry / kError);
    result.failure = {unit.file, error, hint_for(error)};
    return result;
  }
  if (fs::exists(entry / kErrorAsNvcc)) {
    result.warnings.push_back(fmt::format(
        "{} was scanned without nvcc's macros, so code under #ifdef __NVCC__ or a test of its "
        "version was not; with them, clang says: {}",
        unit.file.string(), read_text(entry / kErrorAsNvcc)));
  }
  analyse(unit, command.libraries, entry, result);
  return result;
}

void UnitScanner::compile(const Unit& unit, const ClangCommand& command, const CacheEntry& entry,
                          UnitResult& result) const {
  const fs::path rule = entry / "inputs.d";
  Words inputs;
  bool lists_inputs = true;  // clang lists none if one of them is missing
  const auto run_clang = [&](const Words& macros) {
    Words words = command.words;
    words.insert(words.begin() + 1, macros.begin(), macros.end());
    words.insert(words.end(), {"-MD", "-MT", "module", "-MF", rule, "-o", entry / kModule});
    Finished finished;
    do {
      finished = run_program({words, unit.directory, settings_.timeout_seconds});
      result.clang_seconds += finished.cpu_seconds;
    } while (finished.status == 1 && drop_refused_flags(words, finished.output));
    // An error in the code is kept too.
    lists_inputs &= (finished.status == 0 || finished.status == 1) && fs::exists(rule);
    if (lists_inputs) {
      for (const std::string& input : parse_dependencies(read_text(rule)))
        inputs.push_back(unit.directory / input);
    }
    fs::remove(rule);
    return finished;
  };
  const Finished finished = run_clang(command.as_nvcc);
  if (finished.status != 0) {
    // Code that only nvcc accepts need not cost the rest of the file.
    const bool rest_compiles = finished.status == 1 && lists_inputs && !command.as_nvcc.empty() &&
                               run_clang({}).status == 0;
    const std::string error = error_of("clang", finished);
    write_file(entry / (rest_compiles ? kErrorAsNvcc : kError),
               rest_compiles ? error.substr(0, error.find('\n')) : error);
  }
  if (lists_inputs) entry.seal(inputs);
}

void UnitScanner::analyse(const Unit& unit, const Words& libraries, const CacheEntry& entry,
                          UnitResult& result) {
  Words words{tools_.analyser()};
  if (unit.recipe.language.empty()) {
    words.push_back(unit.file);
  } else {
    words.insert(words.end(), {"--trusted", entry / kModule});
  }
  for (const Words* list : {&libraries, &std::as_const(settings_).libraries}) {
    for (const std::string& folder : *list) {
      if (!folder.empty()) words.push_back("--library=" + folder);
    }
  }
  for (const fs::path& plugin : tools_.plugins) words.push_back("--plugin=" + plugin.string());
  Words key = words;
  for (const fs::path& plugin : tools_.plugins) key.push_back(digests_.of(plugin));
  const fs::path analysis = entry / (digest_of(key) + ".json");
  const fs::path printed = entry / (digest_of(key) + ".txt");

  if (!fs::exists(analysis)) {
    words.insert(words.end(), {"-o", analysis});
    const Finished finished = run_program({words, {}, settings_.timeout_seconds});
    result.analysis_seconds = finished.cpu_seconds;
    if (finished.status == kBadPlugin && !tools_.plugins.empty()) {
      const size_t index = std::strtoul(finished.output.c_str(), nullptr, 10);
      refuse("--plugin: {}:{}", settings_.plugin_names.at(index),
             finished.output.substr(finished.output.find_first_not_of("0123456789")));
    }
    if (finished.status != 0) {
      const std::string error =
          error_of(tools_.plugins.empty() ? "the analysis" : "the analysis or a plugin", finished);
      result.failure = {unit.file, error, hint_for(error)};
      return;
    }
    if (!finished.output.empty()) write_file(printed, finished.output);
  }
  if (fs::exists(printed)) result.plugin_output = read_text(printed);
  try {
    if (!parse_analysis(read_text(analysis), result)) {
      result.warnings.push_back(
          fmt::format("{} has no lines; compile it with -g", unit.file.string()));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", analysis.string(), error.what()),
                     "the cache is damaged: run once with --no-cache");
  }
}

}  // namespace ulpine::scan
