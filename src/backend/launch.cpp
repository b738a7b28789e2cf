#include "backend/launch.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

#include "backend/installed.h"
#include "base/cache.h"
#include "base/error.h"
#include "base/files.h"
#include "process/installation.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The shell leaves a ~ alone inside a spec. Links stay, as a virtual environment's python is one.
fs::path user_path(const std::string& text) {
  return fs::absolute(text.starts_with("~/") ? variable("HOME") + text.substr(1) : text);
}

bool is_executable(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Of the environment that this ulpine is installed in; empty if there is none.
std::string environments_python() {
  if (std::string named = variable("ULPINE_PYTHON"); !named.empty()) return named;
  const fs::path beside = own_prefix() / "bin/python3";
  return is_executable(beside) ? beside.string() : "";
}

// A bare name is looked for on PATH, and then here.
std::string find_program(const std::string& text, bool is_python) {
  const std::string folders = text.find('/') == std::string::npos ? variable("PATH") + ":" : "";
  for (size_t at = 0, end = 0; (end = folders.find(':', at)) != std::string::npos; at = end + 1) {
    const fs::path candidate = fs::path(folders.substr(at, end - at)) / text;
    if (is_executable(candidate)) return fs::absolute(candidate);
  }
  const fs::path path = user_path(text);
  if (is_executable(path)) return path;
  if (is_python && is_executable(path / "bin/python")) return path / "bin/python";
  std::error_code ignored;
  refuse("{} {}", text, fs::exists(path, ignored) ? "is not an executable file" : "does not exist");
}

std::string find_program(const BackendSpec& spec, std::string_view key) {
  return naming(fmt::format("backend \"{}\"", to_string(spec)),
                [&] { return find_program(option_text(spec, key), key == "python"); });
}

// scripts/setup leaves a copy of the requirements in each environment that it has completed.
// Empty if there is none for that folder of workers/.
std::string installed_python(std::string_view folder) {
  const std::string wanted =
      read_text(own_file(fmt::format("share/ulpine/workers/{}/requirements.txt", folder)));
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache_root(), ignored)) {
    const fs::path requirements = entry.path() / "requirements.txt";
    const fs::path python = entry.path() / "bin/python";
    if (fs::exists(requirements, ignored) && is_executable(python) &&
        read_text(requirements) == wanted) {
      return python;
    }
  }
  return "";
}

bool wants_webgpu_plugin(const BackendSpec& spec) {
  return spec.name == "ort" && option_text(spec, "provider") == "webgpu" &&
         !spec.options.contains("lib");
}

// What scripts/setup and pip call the packages that the spec needs.
std::string package_of(const BackendSpec& spec) {
  return wants_webgpu_plugin(spec) ? "webgpu" : spec.name;
}

std::vector<std::string> class_worker(const BackendSpec& spec) {
  return {spec.options.contains("python") ? find_program(spec, "python") : own_python(),
          own_file("share/ulpine/workers/python_worker.py"), class_target(spec)};
}

std::vector<std::string> python_worker(const BackendSpec& spec) {
  std::vector<std::string> command = python_command(spec);
  command.push_back(own_file("share/ulpine/workers/start.py"));
  command.push_back(spec.name + "_worker.worker");
  // It has `compare` check the models that it converts.
  if (spec.name == "glow" && spec.options.contains("exe"))
    command.insert(command.end(), {find_program(spec, "exe"), own_file("bin/ulpine")});
  return command;
}

std::vector<std::string> ort_worker(const BackendSpec& spec) {
  const std::string worker = own_file("bin/ulpine-ort");
  const std::string library = option_text(spec, "lib");
  const bool plugin = wants_webgpu_plugin(spec);
  if (!spec.options.contains("python") && !plugin) {
    return {worker,
            library.empty() ? own_file("lib/ulpine/libonnxruntime.so") : user_path(library)};
  }
  if (!library.empty()) refuse("backend \"{}\": give lib or python, not both", to_string(spec));
  std::vector<std::string> command = python_command(spec);
  command.push_back(own_file("share/ulpine/workers/ort/from_python.py"));
  command.push_back(worker);
  if (plugin) command.emplace_back("webgpu");
  return command;
}

}  // namespace

std::string own_python() {
  const std::string named = environments_python();
  return naming(named.empty() ? "Python is needed" : "ULPINE_PYTHON",
                [&] { return find_program(named.empty() ? "python3" : named, true); });
}

std::vector<std::string> python_command(const BackendSpec& spec) {
  if (spec.options.contains("python")) return {find_program(spec, "python")};
  const std::string package = package_of(spec);
  if (!environments_python().empty() && own_python_has_compiler(package)) return {own_python()};
  const bool plugin = wants_webgpu_plugin(spec);
  const std::string python = installed_python(package + (plugin ? "_plugin" : "_worker"));
  if (python.empty()) {
    const std::string name = plugin ? "ort:provider=webgpu" : spec.name;
    throw InputError(fmt::format("backend {} is not installed", name),
                     fmt::format("run `{}`, or use your own with -b {}{}python=PATH",
                                 install_command({package}), name, plugin ? ',' : ':'));
  }
  // A PYTHONPATH meant for another environment must not reach into the pinned one.
  return {python, "-E"};
}

std::string install_command(const std::vector<std::string>& backends) {
  std::error_code ignored;
  const bool from_wheel = fs::exists(own_prefix().parent_path() / "py.typed", ignored);
  return from_wheel ? fmt::format("pip install 'ulpine[{}]'", fmt::join(backends, ","))
                    : fmt::format("scripts/setup {}", fmt::join(backends, " "));
}

std::vector<OptionInfo> launch_options(const BackendKind& kind) {
  if (kind.worker == BackendKind::Worker::command) {
    return {{.key = "exe", .help = "the program, called with MODEL INPUT_DIR OUTPUT_DIR"}};
  }
  std::vector<OptionInfo> options{
      {.key = "python", .help = "the interpreter of an environment that has your own build"},
      {.key = "threads", .help = "how many it may use, in place of its share of --jobs"},
      {.key = "poison",
       .help = "fill fresh heap memory, so that reading it fails every time",
       .default_value = "off",
       .choices = {"off", "on"}}};
  if (kind.worker == BackendKind::Worker::native) {
    options.push_back({.key = "lib", .help = "your own libonnxruntime.so"});
  }
  if (kind.name == "glow") options.push_back({.key = "exe", .help = "your model-compiler"});
  if (kind.name == kClassBackend) {
    options.push_back({.key = "class", .help = "FILE.py or a module, with or without :CLASS"});
  }
  return options;
}

std::vector<std::string> launch_command(const BackendSpec& spec) {
  const BackendKind& kind = backend_kind(spec.name);
  if (kind.worker == BackendKind::Worker::native) return ort_worker(spec);
  if (is_users_class(spec.name)) return class_worker(spec);
  if (kind.worker == BackendKind::Worker::python) return python_worker(spec);
  validate(spec, {.options = launch_options(kind)});
  if (!spec.options.contains("exe")) {
    throw InputError("backend command needs a program", "write -b command:exe=PATH");
  }
  return {find_program(spec, "exe")};
}

std::string launch_hint(const BackendSpec& spec) {
  const BackendKind& kind = backend_kind(spec.name);
  if (spec.options.contains("lib")) return "leave out lib= to use the embedded ONNX Runtime";
  if (is_users_class(spec.name)) {
    return "python=PATH runs it in another environment, which needs numpy";
  }
  if (spec.name == "glow") return "exe= must name Glow's model-compiler; python= needs onnx";
  if (!spec.options.contains("python")) return "";
  if (wants_webgpu_plugin(spec)) {
    return fmt::format(
        "python= must have onnxruntime and onnxruntime-ep-webgpu; leave it out to use what `{}` "
        "installs",
        install_command({package_of(spec)}));
  }
  return fmt::format("python= must name Python 3.10 or later with {} installed; leave it out to {}",
                     kind.summary.substr(0, kind.summary.find(',')),
                     kind.worker == BackendKind::Worker::native
                         ? "use the embedded one"
                         : fmt::format("use what `{}` installs", install_command({spec.name})));
}

}  // namespace ulpine
