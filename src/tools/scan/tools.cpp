#include "tools/scan/tools.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "tools/scan/program.h"

namespace ulpine::scan {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDefaultArch = "sm_80";  // the first that computes in bfloat16

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Empty if the script fails.
fs::path ask_script(const fs::path& script, const Words& arguments) {
  Words words{"bash", script};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Finished finished = run_program({.words = words, .captures_errors = false});
  return finished.status == 0 ? trim(finished.output) : "";
}

fs::path headers_beside(const fs::path& nvcc) {
  std::error_code ignored;
  if (!is_there(nvcc)) return {};
  const fs::path headers =
      cuda_headers_in(fs::canonical(nvcc, ignored).parent_path().parent_path());
  return headers.empty() ? cuda_headers_in(nvcc.parent_path().parent_path()) : headers;
}

std::vector<fs::path> include_folders(const Unit& unit, std::string_view flag) {
  std::vector<fs::path> folders;
  for (const std::string& word : unit.recipe.flags) {
    if (word.starts_with(flag)) {
      folders.push_back((unit.directory / word.substr(flag.size()) / "").lexically_normal());
    }
  }
  return folders;
}

fs::path headers_of_command(const Unit& unit) {
  std::vector<fs::path> found;
  const Recipe& recipe = unit.recipe;
  if (!recipe.cuda_path.empty())
    found.push_back(cuda_headers_in(unit.directory / recipe.cuda_path));
  if (recipe.nvcc.find('/') != std::string::npos) {
    found.push_back(headers_beside(unit.directory / recipe.nvcc));
  }
  for (const std::string_view flag : {"-isystem", "-I"}) {
    for (const fs::path& folder : include_folders(unit, flag)) {
      if (is_there(folder / "cuda_runtime.h")) found.push_back(folder);
    }
  }
  std::erase(found, fs::path());
  return found.empty() ? fs::path() : found.front();
}

fs::path headers_of_machine() {
  std::vector<fs::path> found;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!variable(name).empty()) found.push_back(cuda_headers_in(fs::absolute(variable(name))));
  }
  const std::string search = variable("PATH");
  for (const auto folder : std::views::split(search, ':')) {
    found.push_back(headers_beside(fs::path(folder.begin(), folder.end()) / "nvcc"));
  }
  found.push_back(cuda_headers_in("/usr/local/cuda"));
  std::erase(found, fs::path());
  return found.empty() ? fs::path() : found.front();
}

fs::path find_headers(const Unit& unit, const Tools& tools, std::string& warning) {
  if (fs::path own = headers_of_command(unit); !own.empty()) return own;
  static const fs::path installed = headers_of_machine();
  const fs::path headers = installed.empty() ? cuda_headers_in(tools.llvm) : installed;
  const Recipe& recipe = unit.recipe;
  const std::string named =
      recipe.nvcc.find('/') != std::string::npos ? recipe.nvcc : recipe.cuda_path;
  if (!named.empty() || installed.empty()) {
    warning = fmt::format(
        "{}, so the headers in {} are used instead; name your toolkit with --cuda-path",
        named.empty() ? "no CUDA toolkit was found" : "there is no CUDA toolkit at " + named,
        headers.string());
  }
  return headers;
}

// 13000 for CUDA 13.0.
int toolkit_version(const fs::path& headers) {
  constexpr std::string_view kMacro = "#define CUDART_VERSION";
  std::ifstream header(headers / "cuda_runtime_api.h");
  for (std::string line; std::getline(header, line);) {
    if (line.starts_with(kMacro))
      return to_number<int>(trim(line.substr(kMacro.size()))).value_or(0);
  }
  return 0;
}

// Oldest first.
Words architectures(const Recipe& recipe, const CudaChoice& cuda, int version) {
  if (!cuda.arch.empty()) return {cuda.arch};
  if (recipe.archs.empty()) return {std::string(kDefaultArch)};
  if (recipe.archs.back() != "all") return recipe.archs;
  return {version >= 12080 ? "sm_120" : version >= 11080 ? "sm_90" : "sm_80"};
}

int number_of(const std::string& arch) { return 10 * std::stoi(arch.substr(3)); }

// What `nvcc --dryrun` shows, and clang does not define by itself.
Words nvcc_macros(const Recipe& recipe, const std::string& arch, int version) {
  Words macros = recipe.nvcc_macros;
  macros.insert(macros.end(), {"__NVCC__", "CUDA_DOUBLE_MATH_FUNCTIONS", "__CUDACC_VER_BUILD__=0",
                               "__NVCC_DIAG_PRAGMA_SUPPORT__=1",
                               fmt::format("__CUDACC_VER_MAJOR__={}", version / 1000),
                               fmt::format("__CUDACC_VER_MINOR__={}", version % 1000 / 10)});
  if (std::ranges::count(recipe.flags, "-fgpu-rdc") > 0) macros.emplace_back("__CUDACC_RDC__");
  if (version >= 12090 && arch.ends_with('a'))
    macros.push_back(fmt::format("__CUDA_ARCH_SPECIFIC__={}", number_of(arch)));
  if (version >= 12090 && (arch.ends_with('a') || arch.ends_with('f')))
    macros.push_back(fmt::format("__CUDA_ARCH_FAMILY_SPECIFIC__={}", number_of(arch)));
  for (std::string& macro : macros) macro.insert(0, "-D");
  return macros;
}

void add_cuda(const Unit& unit, const Tools& tools, const CudaChoice& cuda, ClangCommand& command) {
  Words& words = command.words;
  const fs::path headers =
      cuda.headers.empty() ? find_headers(unit, tools, command.warning) : cuda.headers;
  const int version = toolkit_version(headers);
  const Words archs = architectures(unit.recipe, cuda, version);
  const std::string& arch = archs.back();
  std::set<int> numbers;
  for (const std::string& each : archs) numbers.insert(number_of(each));
  if (!unit.recipe.by_clang) command.as_nvcc = nvcc_macros(unit.recipe, arch, version);
  // Without libdevice, math functions stay calls, and clang must be told how kernels are launched.
  const Words device{"--cuda-device-only",
                     "--cuda-gpu-arch=" + arch.substr(0, arch.find('f')),
                     "--no-cuda-version-check",
                     "--cuda-feature=+ptx90",
                     "--cuda-path=" + (tools.folder / "cuda").string(),
                     "--include=" + (tools.source / "nvcc.cuh").string(),
                     "-nocudalib",
                     "-Xclang",
                     "-target-sdk-version=12.9",
                     fmt::format("-D__CUDA_ARCH_LIST__={}", fmt::join(numbers, ","))};
  Words folders;
  // Debian keeps them among the system's headers, whose place in the search must not change.
  if (headers != "/usr/include") folders.push_back("-isystem" + headers.string());
  if (is_there(headers / "cccl")) folders.push_back("-isystem" + (headers / "cccl").string());
  words.insert(cuda.headers.empty() ? words.end() : words.begin() + 1, folders.begin(),
               folders.end());
  words.insert(words.end(), device.begin(), device.end());
  std::error_code ignored;
  command.libraries.push_back(headers);
  command.libraries.push_back(fs::canonical(headers, ignored));
}

}  // namespace

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

Tools set_up_tools(const fs::path& script, const Words& plugins) {
  for (const std::string& plugin : plugins) {
    if (!is_there(plugin)) refuse("--plugin: {} does not exist", plugin);
  }
  Tools tools{ask_script(script, {}), fs::canonical(script.parent_path())};
  if (tools.folder.empty()) refuse("scan needs LLVM, which could not be set up; see above");
  tools.llvm = fs::read_symlink(tools.folder / "llvm");
  for (const std::string& plugin : plugins) {
    const fs::path given = fs::absolute(plugin);
    tools.plugins.push_back(
        language_of_file(plugin).empty() ? given : ask_script(script, {"--plugin", given}));
    if (tools.plugins.back().empty()) refuse("--plugin: {} does not compile; see above", plugin);
  }
  return tools;
}

fs::path cuda_headers_in(const fs::path& toolkit) {
  for (const fs::path& folder :
       {toolkit / "include", toolkit / "targets/x86_64-linux/include", toolkit}) {
    if (is_there(folder / "cuda_runtime.h")) return folder.lexically_normal();
  }
  return {};
}

ClangCommand clang_command(const Unit& unit, const Tools& tools, const CudaChoice& cuda) {
  ClangCommand command{{tools.llvm / "bin/clang", "--no-default-config"}};
  Words& words = command.words;
  // The machine's own C and C++ headers are the ones that the code was written for.
  if (is_there("/usr/include/c++")) {
    words.insert(words.end(), {"--target=x86_64-linux-gnu", "--sysroot=/"});
  }
  words.insert(words.end(), unit.recipe.flags.begin(), unit.recipe.flags.end());
  for (const fs::path& folder : include_folders(unit, "-isystem")) {
    if (!unit.file.string().starts_with(folder.string())) command.libraries.push_back(folder);
  }
  if (unit.recipe.language == "cuda") add_cuda(unit, tools, cuda, command);
  // Only the front end runs: the passes inline what they need, and see each cast as it was written.
  words.insert(
      words.end(),
      {"-idirafter/usr/include", "-idirafter" + (tools.llvm / "include").string(), "-O0", "-Xclang",
       "-disable-llvm-passes", "-fignore-exceptions", "-ffp-contract=off", "-gline-tables-only",
       "-gdwarf-4", "-fdebug-compilation-dir=" + unit.directory.string(), "-Wno-everything",
       "-ferror-limit=3", "-fno-color-diagnostics", "-fno-crash-diagnostics", "-emit-llvm", "-c",
       "-x", unit.recipe.language, unit.file});
  return command;
}

}  // namespace ulpine::scan
