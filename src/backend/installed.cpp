#include "backend/installed.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "backend/launch.h"
#include "base/error.h"
#include "base/text.h"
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

std::span<const std::string> plugin_names() { return offer().plugins; }

bool is_users_class(std::string_view backend) {
  return backend_kind(backend).summary == kClassSummary;
}

std::string class_target(const BackendSpec& spec) {
  if (spec.name != kClassBackend) return spec.name;
  const std::string target = option_text(spec, "class");
  if (target.empty()) {
    throw InputError("backend python needs a class", "write -b python:class=FILE.py[:CLASS]");
  }
  const bool is_file = target.ends_with(".py") || target.find(".py:") != std::string::npos;
  return is_file && !target.starts_with('~') ? std::filesystem::absolute(target).string() : target;
}

}  // namespace ulpine
