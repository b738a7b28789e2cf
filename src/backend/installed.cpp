#include "backend/installed.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "backend/launch.h"
#include "base/error.h"
#include "base/text.h"
#include "base/warnings.h"
#include "process/failure.h"
#include "process/installation.h"
#include "process/process.h"

namespace ulpine {
namespace {

constexpr double kProbeSeconds = 120;
constexpr size_t kProbeBytes = size_t{4} << 30;

struct Offer {
  std::vector<std::string> compilers;
  std::vector<std::string> plugins;
};

std::string run_probe() {
  try {
    Process probe({own_python(), own_file("share/ulpine/workers/probe.py")}, new_scratch_path(),
                  {.memory_bytes = kProbeBytes}, Process::Talks::no);
    probe.start();
    return probe.wait(kProbeSeconds) == 0 ? probe.take_output() : "";
  } catch (const InputError&) {
    return "";
  } catch (const BackendFailure&) {
    return "";
  }
}

const Offer& offer() {
  static const Offer answer = [] {
    Offer found;
    std::istringstream lines(run_probe());
    for (std::string line; std::getline(lines, line);) {
      const std::string name = lowercase(line.substr(line.find(' ') + 1));
      if (line.starts_with("compiler ")) found.compilers.push_back(name);
      if (line.starts_with("plugin ")) found.plugins.push_back(name);
    }
    return found;
  }();
  return answer;
}

}  // namespace

bool own_python_has_compiler(std::string_view backend) {
  return std::ranges::count(offer().compilers, backend) > 0;
}

void warn_of_other_runtime(const BackendSpec& spec, std::string_view version) {
  namespace fs = std::filesystem;
  if (spec.name != "ort" || spec.options.contains("lib") || spec.options.contains("python")) return;
  if (option_text(spec, "provider") == "webgpu") return;  // that is never the embedded one
  const char* active = std::getenv("VIRTUAL_ENV");
  if (active == nullptr) active = std::getenv("CONDA_PREFIX");
  fs::path prefix = active != nullptr ? fs::path(active) : own_prefix();
  if (const char* python = std::getenv("ULPINE_PYTHON"))
    prefix = fs::path(python).parent_path().parent_path();
  std::error_code ignored;
  for (const auto& release : fs::directory_iterator(prefix / "lib", ignored)) {
    if (!release.path().filename().string().starts_with("python3")) continue;
    for (const auto& entry : fs::directory_iterator(release.path() / "site-packages", ignored)) {
      const std::string package = entry.path().stem();
      if (entry.path().extension() != ".dist-info" ||
          !(package.starts_with("onnxruntime-") || package.starts_with("onnxruntime_gpu-"))) {
        continue;
      }
      const std::string theirs = package.substr(package.find('-') + 1);
      if (theirs == version) continue;
      warn(
          "ort is the embedded ONNX Runtime {}, but your environment has {}; -b ort:python={} "
          "tests that",
          version, theirs, (prefix / "bin/python").string());
    }
  }
}

std::span<const std::string> plugin_names() { return offer().plugins; }

bool is_users_class(std::string_view backend) {
  return backend_kind(backend).summary == kClassSummary;
}

std::string file_of_class(const std::string& target) {
  const size_t end = target.rfind(".py:");
  return end == std::string::npos ? target : target.substr(0, end + 3);
}

std::string class_target(const BackendSpec& spec) {
  if (spec.name != kClassBackend) return spec.name;
  const std::string target = option_text(spec, "class");
  if (target.empty()) {
    throw InputError("backend python needs a class", "write -b python:class=FILE.py[:CLASS]");
  }
  const bool is_file = file_of_class(target).ends_with(".py");
  return is_file && !target.starts_with('~') ? std::filesystem::absolute(target).string() : target;
}

}  // namespace ulpine
