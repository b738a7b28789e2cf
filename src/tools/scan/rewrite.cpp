#include "tools/scan/rewrite.h"

#include <algorithm>
#include <cctype>
#include <climits>
#include <optional>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace ulpine::scan {
namespace {

using Text = std::string_view;

// Response files and -Xcompiler nest, and a response file may name itself.
constexpr int kDeepest = 16;
constexpr int kMostResponseFiles = 1000;

bool among(Text word, std::initializer_list<Text> words) {
  return std::ranges::find(words, word) != words.end();
}

bool starts_with_any(Text word, std::initializer_list<Text> starts) {
  return std::ranges::any_of(starts, [&](Text start) { return word.starts_with(start); });
}

// The compiler stands before any such word, and its launchers take none.
bool is_compiler_flag(Text word) {
  return among(word, {"-c", "-o"}) ||
         starts_with_any(
             word, {"-D", "-U", "-I", "-O", "-f", "-m", "-std", "-isystem", "-iquote", "-include"});
}

bool is_shell(Text word) { return among(base_name(word), {"sh", "bash", "dash"}); }

// Intel's compilers name a processor so: -xHost, -xCORE-AVX2.
bool names_processor(Text language) {
  return language == "host" ||
         (!language.empty() && std::isupper(static_cast<unsigned char>(language.front())) != 0);
}

// nvcc takes lists. A comma in quotes or brackets, or after a backslash, is just a comma.
Words split_list(Text list) {
  Words items(1);
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < list.size(); ++i) {
    const char letter = list[i];
    quoted ^= letter == '"';
    depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
    if (list.substr(i, 2) == "\\,") {
      items.back() += list[++i];
    } else if (letter == ',' && !quoted && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  std::erase(items, "");
  return items;
}

// sm_100a can do all that sm_100f can, and that all that sm_100 can.
auto age_of(const std::string& arch) {
  return std::tuple(arch == "all" ? INT_MAX : std::stoi(arch.substr(3)), arch.ends_with('a'),
                    arch.ends_with('f'));
}

// nvcc's switches, without their dashes.
constexpr std::pair<Text, Text> kNvccMacros[] = {
    {"expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"},
    {"expt-extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"ewp", "__CUDACC_EWP__"},
    {"extensible-whole-program", "__CUDACC_EWP__"},
    {"G", "__CUDACC_DEBUG__"},
    {"device-debug", "__CUDACC_DEBUG__"},
};

// The -f flags that change what parses, or which conversions there are.
bool shapes_the_code(Text flag) {
  if (!flag.starts_with("-f")) return false;
  flag.remove_prefix(flag.starts_with("-fno-") ? 5 : 2);
  return among(flag, {"fast-math",
                      "unsafe-math-optimizations",
                      "approx-func",
                      "signed-char",
                      "unsigned-char",
                      "short-enums",
                      "short-wchar",
                      "ms-extensions",
                      "declspec",
                      "char8_t",
                      "coroutines",
                      "exceptions",
                      "rtti",
                      "operator-names",
                      "gnu-keywords",
                      "gnu89-inline",
                      "freestanding",
                      "sized-deallocation",
                      "aligned-new",
                      "aligned-allocation",
                      "enable-matrix",
                      "gpu-rdc",
                      "cuda-rdc",
                      "gpu-approx-transcendentals",
                      "lax-vector-conversions"}) ||
         starts_with_any(flag, {"template-depth=", "constexpr-depth=", "constexpr-steps=",
                                "bracket-depth=", "excess-precision="});
}

struct Cursor {
  const Words& words;
  size_t at = 0;

  // The value of "NAME VALUE" or "NAME=VALUE", or with `joined` of "NAMEVALUE".
  std::optional<std::string> value_of(std::initializer_list<Text> names, bool joined = false) {
    const Text word = words[at];
    for (const Text name : names) {
      if (word == name) return ++at < words.size() ? words[at] : "";
      if (!word.starts_with(name)) continue;
      const Text rest = word.substr(name.size());
      if (rest.starts_with('=')) return std::string(rest.substr(1));
      if (joined) return std::string(rest);
    }
    return std::nullopt;
  }
};

class Rewriter {
 public:
  explicit Rewriter(const ReadResponse& read_response) : read_response_(read_response) {}

  Recipe run(const CompileCommand& command) {
    const Words& words = command.words;
    const auto flag = std::ranges::find_if(words, is_compiler_flag);
    if (flag != words.begin() && words.end() - flag > 1 && *flag == "-c" && is_shell(flag[-1])) {
      // In Bazel's log that is a genrule, whose script may end in the name of a source.
      if (command.file.empty()) return {};
      return run({.file = command.file, .words = compiling_part(flag[1], command.file)});
    }
    auto compiler = std::find_if(words.begin(), flag, is_compiler);
    if (compiler == flag) compiler = words.begin();
    if (compiler == words.end()) return {};
    const Text name = base_name(*compiler);
    if (name == "nvcc") recipe_.nvcc = *compiler;
    recipe_.by_clang = name.find("clang") != Text::npos;
    // Kokkos's launcher uses the wrapper only for files that depend on Kokkos.
    const auto has = [&](Text word) { return std::ranges::count(words, word) > 0; };
    all_is_cuda_ =
        name == "nvcc_wrapper" && !has("--host-only") &&
        (base_name(words.front()) != "kokkos_launch_compiler" || has("-DKOKKOS_DEPENDENCE"));
    if (const size_t dash = name.find("-linux");
        dash != Text::npos && !name.starts_with("x86_64")) {
      target_ = name.substr(0, name.find('-', dash + 7));
    }
    read({compiler + 1, words.end()}, name == "nvcc", 0);

    if (!command.file.empty()) recipe_.source = command.file;
    if (command.file.empty() && !compiles_) recipe_.source.clear();
    recipe_.language = language(name);
    if (!target_.empty()) recipe_.flags.push_back("--target=" + target_);
    if (recipe_.language == "cuda") std::erase_if(recipe_.flags, is_for_host_only);
    if (optimised_) recipe_.flags.emplace_back("-D__OPTIMIZE__");
    // A compiler lets a standard of the other language pass.
    if (!standard_.empty() && (standard_.find("++") == Text::npos) == (recipe_.language == "c")) {
      recipe_.flags.push_back("-std=" + standard_);
    }
    return recipe_;
  }

 private:
  static bool is_for_host_only(Text flag) { return flag.starts_with("-m"); }

  std::string language(Text compiler) const {
    if (among(named_language_, {"cu", "cuda"})) return "cuda";
    if (among(named_language_, {"c", "c++"})) return named_language_;
    if (!named_language_.empty() && named_language_ != "none") return "";
    const std::string language = language_of_file(recipe_.source);
    if (all_is_cuda_ && language == "c++") return "cuda";
    return language == "c" && compiler.find("++") != Text::npos ? "c++" : language;
  }

  void read(Words words, bool for_nvcc, int depth) {
    if (depth > kDeepest) refuse("its response files or options nest without end");
    // CMake hands -include straight to the front end.
    std::erase(words, "-Xclang");
    for (Cursor cursor{words}; cursor.at < words.size(); ++cursor.at) {
      if (!read_nested(cursor, for_nvcc, depth) && !read_preprocessor(cursor, for_nvcc) &&
          !read_setting(cursor)) {
        read_switch(words[cursor.at]);
      }
    }
  }

  void read_file(const std::string& name, bool for_nvcc, int depth) {
    if (++response_files_ > kMostResponseFiles) refuse("it names too many response files");
    const std::string text = read_response_(name);
    read(naming(name, [&] { return split_words(text); }), for_nvcc, depth + 1);
  }

  bool read_nested(Cursor& cursor, bool for_nvcc, int depth) {
    const std::string& word = cursor.words[cursor.at];
    if (word.starts_with('@')) {
      read_file(word.substr(1), for_nvcc, depth);
    } else if (word.starts_with("-Wp,")) {
      read(split_list(word.substr(4)), false, depth + 1);
    } else if (const auto files = cursor.value_of({"--options-file", "-optf"})) {
      for (const std::string& file : split_list(*files)) read_file(file, true, depth);
    } else if (const auto host = cursor.value_of({"-Xcompiler", "--compiler-options"})) {
      Words words;
      for (const std::string& part : split_words(*host)) {
        for (std::string& item : split_list(part)) words.push_back(std::move(item));
      }
      // The host's fast-math says nothing of the device's.
      std::erase_if(words, [](Text flag) { return among(flag, {"-ffast-math", "-Ofast"}); });
      read(std::move(words), false, depth + 1);
    } else if (const auto option = cursor.value_of({"-nvcc_options"})) {
      read({"--" + *option}, true, depth + 1);
    } else {
      return false;
    }
    return true;
  }

  bool read_preprocessor(Cursor& cursor, bool for_nvcc) {
    if (cursor.value_of({"-include-pch"})) return true;
    const std::pair<Text, Text> names[] = {
        {"-isystem", "--system-include"}, {"-include", "--pre-include"}, {"-iquote", "-iquote"},
        {"-idirafter", "-idirafter"},     {"-imacros", "--imacros"},     {"-I", "--include-path"},
        {"-D", "--define-macro"},         {"-U", "--undefine-macro"},    {"-isysroot", "-isysroot"},
        {"-include", "--include"},        {"-I", "--include-directory"}};
    for (const auto& [name, long_name] : names) {
      auto value = cursor.value_of({name}, true);
      if (!value) value = cursor.value_of({long_name});
      if (!value) continue;
      for (const std::string& item : for_nvcc ? split_list(*value) : Words{*value}) {
        // Joined, so that clang cannot take a value for a response file.
        if (!item.empty()) recipe_.flags.push_back(spelled(name, item));
      }
      return true;
    }
    return false;
  }

  static std::string spelled(Text name, const std::string& value) {
    return (name == "-include" ? "--include=" : std::string(name)) + value;
  }

  bool read_setting(Cursor& cursor) {
    if (cursor.value_of({"-o",
                         "--output-file",
                         "-MF",
                         "-MT",
                         "-MQ",
                         "-MJ",
                         "-mllvm",
                         "-Xptxas",
                         "--ptxas-options",
                         "-Xcudafe",
                         "-Xfatbin",
                         "-Xlinker",
                         "-Xnvlink",
                         "-Xassembler",
                         "-Xcuda-ptxas",
                         "-Xcuda-fatbinary",
                         "-Xarch_host",
                         "-ccbin",
                         "--compiler-bindir",
                         "-maxrregcount",
                         "-mtune",
                         "-mfpmath",
                         "-code",
                         "--gpu-code",
                         "--no-cuda-gpu-arch"})) {
      return true;
    }
    if (const auto standard = cursor.value_of({"-std", "--std"})) {
      standard_ = *standard;
    } else if (const auto language = cursor.value_of({"--x", "-x"}, true)) {
      if (!names_processor(*language)) named_language_ = *language;
    } else if (const auto pair = cursor.value_of({"-gencode", "--generate-code"})) {
      // The source is compiled for arch=. What code= names only assembles that.
      const Text rest = Text(*pair).substr(std::min(pair->find("arch="), pair->size()));
      note_architectures(rest.substr(0, rest.find("code=")));
    } else if (const auto list = cursor.value_of(
                   {"-arch", "--gpu-architecture", "--cuda-gpu-arch", "--offload-arch"})) {
      note_architectures(*list);
    } else if (const auto stream = cursor.value_of({"--default-stream", "-default-stream"})) {
      if (*stream == "per-thread")
        recipe_.nvcc_macros.emplace_back("CUDA_API_PER_THREAD_DEFAULT_STREAM=1");
    } else if (const auto path = cursor.value_of({"--cuda-path"})) {
      recipe_.cuda_path = *path;
    } else if (const auto target = cursor.value_of({"--target", "-target"})) {
      target_ = *target;
    } else if (const auto root = cursor.value_of({"--sysroot"})) {
      recipe_.flags.push_back("--sysroot=" + *root);
    } else if (const auto separate = cursor.value_of({"-rdc", "--relocatable-device-code"})) {
      if (*separate == "true") recipe_.flags.emplace_back("-fgpu-rdc");
    } else {
      return false;
    }
    return true;
  }

  void note_architectures(Text list) {
    for (size_t at = 0; at < list.size();) {
      const size_t end = std::min(list.find_first_of(",=[]\"\\ ", at), list.size());
      const Text word = list.substr(at, end - at);
      const std::string arch = among(word, {"all", "all-major"}) ? "all" : architecture_named(word);
      if (!arch.empty()) recipe_.archs.push_back(arch);
      at = end + 1;
    }
    std::ranges::sort(recipe_.archs, {}, age_of);
  }

  void read_switch(const std::string& word) {
    Words& flags = recipe_.flags;
    for (const auto& [name, macro] : kNvccMacros) {
      if (word == fmt::format("-{}", name) || word == fmt::format("--{}", name)) {
        recipe_.nvcc_macros.emplace_back(macro);
      }
    }
    if (among(word, {"-c", "--compile", "-dc", "--device-c", "-cubin", "-ptx", "-fatbin", "-S"})) {
      compiles_ = true;
      if (among(word, {"-dc", "--device-c"})) flags.emplace_back("-fgpu-rdc");
    } else if (among(word, {"-use_fast_math", "--use_fast_math", "--use-fast-math"})) {
      flags.emplace_back("-fapprox-func");
    } else if (among(word, {"-fopenmp", "-fopenmp=libomp", "-fopenmp=libgomp"})) {
      // The pragmas are ignored, so that their loops stay where they were written.
      flags.emplace_back("-D_OPENMP=201511");
    } else if (word.starts_with("-O")) {
      optimised_ = word != "-O0";
      if (word == "-Ofast") flags.emplace_back("-ffast-math");
    } else if (word.starts_with("-m") || shapes_the_code(word) ||
               among(word, {"-pthread", "-ansi", "-nostdinc", "-nostdinc++"})) {
      flags.push_back(word);
    } else if (!word.starts_with('-') && !language_of_file(word).empty()) {
      recipe_.source = word;
    }
  }

  const ReadResponse& read_response_;
  Recipe recipe_;
  std::string named_language_;
  std::string standard_;
  std::string target_;
  bool all_is_cuda_ = false;
  bool compiles_ = false;
  bool optimised_ = false;
  int response_files_ = 0;
};

}  // namespace

Recipe rewrite(const CompileCommand& command, const ReadResponse& read_response) {
  return Rewriter(read_response).run(command);
}

std::string language_of_file(Text file) {
  const size_t dot = file.rfind('.');
  const Text extension = dot == Text::npos ? "" : file.substr(dot + 1);
  if (extension == "c") return "c";  // but .C is C++
  const std::string lower = lowercase(extension);
  if (among(lower, {"cu", "cuh"})) return "cuda";
  return among(lower, {"cpp", "cc", "cxx", "c++", "cp", "c", "h", "hpp", "hh", "hxx"}) ? "c++" : "";
}

std::string architecture_named(Text text) {
  for (const Text prefix : {"sm_", "compute_", "lto_"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  const Text number = text.substr(0, text.find_first_not_of("0123456789"));
  const Text suffix = text.substr(number.size());
  if (number.size() < 2 || number.size() > 3 || !among(suffix, {"", "a", "f"})) return "";
  return fmt::format("sm_{}{}", number, suffix);
}

}  // namespace ulpine::scan
