#include "artifacts/repro/script_backends.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "artifacts/repro/literals.h"
#include "backend/installed.h"
#include "backend/launch.h"
#include "base/error.h"
#include "base/files.h"
#include "base/home.h"
#include "base/text.h"
#include "ir/subgraphs.h"
#include "process/installation.h"

namespace ulpine::repro {
namespace {

using Texts = std::vector<std::string>;

const OptionInfo* described(const ScriptSubject& subject, std::string_view key) {
  const auto found = std::ranges::find(subject.description.options, key, &OptionInfo::key);
  return found == subject.description.options.end() ? nullptr : &*found;
}

std::string option(const ScriptSubject& subject, std::string_view key) {
  if (subject.spec.options.contains(key)) return option_text(subject.spec, key);
  const OptionInfo* info = described(subject, key);
  return info == nullptr ? "" : info->default_value;
}

Texts listed(const ScriptSubject& subject, std::string_view key) {
  const auto found = subject.spec.options.find(key);
  return found == subject.spec.options.end() ? Texts() : found->second;
}

// For a setting that may be a path, or NAME=PATH. The script finds the home folder for itself.
std::string setting_literal(const std::string& text) {
  const std::string shown = without_home(text);
  if (with_home(shown) == shown) return text_literal(shown);
  const size_t tilde = shown.find('~');
  return fmt::format("{}os.path.expanduser({})",
                     tilde == 0 ? "" : text_literal(shown.substr(0, tilde)) + " + ",
                     text_literal(shown.substr(tilde)));
}

std::string list_of_settings(Texts texts, size_t indent, size_t taken) {
  std::ranges::transform(texts, texts.begin(), setting_literal);
  return bracketed("[", texts, "]", indent, taken);
}

const char* truth(bool value) { return value ? "True" : "False"; }

std::string uppercase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

// What the backend's worker has under `key` in one of its tables, as Python.
std::string workers_entry(const ScriptSubject& subject, std::string_view key) {
  const auto path = own_file(fmt::format("share/ulpine/workers/{}_worker.py", subject.spec.name));
  const std::string text = read_text(path);
  const std::string head = fmt::format("\n    \"{}\": ", key);
  const size_t start = text.find(head);
  if (start == std::string::npos) refuse("{} does not say what {} means", path.string(), key);
  return text.substr(start + head.size(), text.find(",\n", start) - start - head.size());
}

void define_input_names(PythonFile& file, const Model& model) {
  Texts names;
  for (const ValueInfo& input : model.graph.inputs) names.push_back(input.name);
  file.define("INPUT_NAMES", list_of_texts(names, 0, 14));
}

void define_output_types(PythonFile& file, const Model& model) {
  Texts types;
  for (const auto& [name, type] : model.graph.outputs) {
    types.emplace_back(type.dtype == DType::undefined ? "float32" : name_of(type.dtype));
    if (type.sequence) types.back() = "sequence";
    if (type.optional) types.back() = "optional";
    file.set("PROTOBUF_OUTPUTS", type.sequence || type.optional);
  }
  file.define("OUTPUT_TYPES", list_of_texts(types, 0, 15));
}

void add_ort(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_ort", "ort_arrays"});
  const std::string level = uppercase(option(subject, "opt"));
  file.define("LEVEL", "ort.GraphOptimizationLevel.ORT_" +
                           (level == "NONE" ? "DISABLE_ALL" : "ENABLE_" + level));
  file.define("DISABLED_OPTIMIZERS", list_of_texts(listed(subject, "disable"), 0, 22));
  file.set("ON_CPU", option(subject, "provider") == "cpu");
  file.define("PROVIDER", text_literal(option(subject, "provider")));
  file.define("TF32", truth(option(subject, "tf32") == "on"));
}

bool trains(const Graph& graph) {
  return any_node(graph, [](const Node& node) {
    const auto* training = node.find<int64_t>("training_mode");
    return training != nullptr && *training != 0;
  });
}

void add_tvm(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_tvm", "ml_arrays"});
  Texts order;
  for (const std::string& name : listed(subject, "passes")) {
    const auto& prerequisites = described(subject, "passes")->prerequisites;
    if (const auto needs = prerequisites.find(name); needs != prerequisites.end()) {
      for (const std::string& need : needs->second) {
        if (std::ranges::count(order, need) == 0) order.push_back(need);
      }
    }
    order.push_back(name);
  }
  Texts relax;
  Texts tir;
  for (const std::string& name : order) {
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      relax.push_back(fmt::format("relax.transform.{}()", name));
    } else {
      tir.push_back(fmt::format("tvm.{}.transform{}()", name.substr(0, dot), name.substr(dot)));
    }
  }
  file.add_source("def relax_passes() -> list[Any]:\n    return " +
                  bracketed("[", relax, "]", 4, 7));
  file.add_source("def tir_passes() -> list[Any]:\n    return " + bracketed("[", tir, "]", 4, 7));

  const std::string target = option(subject, "target");
  const std::string usual = target == "llvm" ? "cpu" : target;
  const std::string device = option(subject, "device");
  file.set("TRAINING", trains(subject.model.graph));
  file.set("ON_CPU", target == "llvm");
  file.define("TARGET", text_literal(target));
  file.define("DEVICE", text_literal(device.empty() ? usual : device));
  file.define("CPU", text_literal(option(subject, "cpu")));
  file.define("MODE", text_literal(option(subject, "mode")));
  define_input_names(file, subject.model);
}

Texts iree_flags(const ScriptSubject& subject) {
  std::map<std::string, std::string> flags = {
      {"iree-opt-level", option(subject, "opt")},
      {"iree-hal-target-device", option(subject, "target")}};
  if (option(subject, "target") == "llvm-cpu") {
    flags["iree-hal-target-device"] = "local";
    flags["iree-hal-local-target-device-backends"] = "llvm-cpu";
    flags["iree-llvmcpu-target-cpu"] = option(subject, "cpu");
  }
  for (const std::string_view key : {"enable", "disable"}) {
    for (const std::string& name : listed(subject, key)) {
      const std::string quoted = workers_entry(subject, name);
      flags[quoted.substr(1, quoted.size() - 2)] = key == "enable" ? "true" : "false";
    }
  }
  for (std::string flag : listed(subject, "flags")) {
    flag.erase(0, flag.find_first_not_of('-'));
    const size_t sign = flag.find('=');
    flags[flag.substr(0, sign)] = sign == std::string::npos ? "" : flag.substr(sign + 1);
  }
  Texts texts;
  for (const auto& [name, value] : flags) {
    texts.push_back(fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value));
  }
  return texts;
}

std::string iree_type(DType dtype) {
  const DTypeInfo& type = info(dtype);
  std::string name = fmt::format("{}INT_{}", type.is_signed ? "S" : "U", type.bits);
  if (type.is_float) name = uppercase(std::string(type.name)).insert(type.name.find('t') + 1, "_");
  if (const size_t f = name.find('F', 2); f != std::string::npos) name.insert(f, "_");
  return "rt.HalElementType." + (dtype == DType::boolean ? "BOOL_8" : name);
}

void add_iree(PythonFile& file, const ScriptSubject& subject) {
  constexpr int64_t kLeastOpset = 17;
  file.add_templates({"script_iree"});
  std::string device = option(subject, "device");
  if (device.empty()) device = option(subject, "target");
  if (device == "llvm-cpu") device = subject.threads == 1 ? "local-sync" : "local-task";
  const auto opset = subject.model.opsets.find("");
  file.set("OLD_OPSET", option(subject, "upgrade") == "auto" &&
                            opset != subject.model.opsets.end() && opset->second < kLeastOpset);
  file.define("FLAGS", list_of_settings(iree_flags(subject), 0, 8));
  file.define("DEVICE", text_literal(device));
  // A wrong result may have a type that the model does not.
  Types types = subject.types;
  types.insert({DType::f32, DType::boolean});
  file.define("ELEMENT_TYPES", table_by_type(types, iree_type));
  define_input_names(file, subject.model);
  define_output_types(file, subject.model);
}

std::string openvino_type(DType dtype) {
  if (!is_raw_bits(dtype)) return {};
  return fmt::format("ov.Type.{}", dtype == DType::f8e4m3fn ? "f8e4m3" : info(dtype).short_name);
}

void add_openvino(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_openvino"});
  const std::string precision = option(subject, "precision");
  Texts settings = {"\"INFERENCE_PRECISION_HINT\": " + text_literal(precision)};
  if (precision == "f32") settings.emplace_back(R"("EXECUTION_MODE_HINT": "ACCURACY")");
  if (option(subject, "device") == "CPU") {
    settings.push_back(fmt::format("\"INFERENCE_NUM_THREADS\": {}", subject.threads));
    settings.emplace_back("\"DYNAMIC_QUANTIZATION_GROUP_SIZE\": 0");
  }
  file.set("FIXED_SHAPES", option(subject, "shapes") == "fixed");
  file.define("DEVICE", text_literal(option(subject, "device")));
  file.define("SETTINGS", bracketed("{", settings, "}", 0, 11));
  file.define("RAW_TYPES", table_by_type(subject.types, openvino_type));
  define_input_names(file, subject.model);
}

void define_precision(PythonFile& file, const ScriptSubject& subject, std::string_view tf32,
                      std::string_view bf16) {
  const std::string precision = option(subject, "precision");
  if (precision != "f32") file.define("PRECISION", text_literal(precision == "tf32" ? tf32 : bf16));
}

void add_xla(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_xla", "jax_arrays", "ml_arrays"});
  const std::string disabled = fmt::to_string(fmt::join(listed(subject, "disable"), ","));
  const Texts settings = {
      "\"xla_disable_hlo_passes\": " + text_literal(disabled),
      "\"xla_backend_optimization_level\": " + option(subject, "opt").substr(1),
      fmt::format("\"xla_cpu_enable_fast_math\": {}", truth(option(subject, "fast_math") == "on"))};
  file.set("COMPILED", option(subject, "mode") != "eager");
  file.define("COMPILER_OPTIONS", bracketed("{", settings, "}", 0, 19));
  file.define("DEVICE", text_literal(option(subject, "device")));
  define_precision(file, subject, "tensorfloat32", "bfloat16");
}

void add_torch(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_torch", "torch_arrays"});
  file.define("DEVICE", text_literal(option(subject, "device")));
  file.define("ONEDNN", truth(option(subject, "onednn") == "on"));
  define_precision(file, subject, "high", "medium");
}

void add_inductor(PythonFile& file, const ScriptSubject& subject) {
  add_torch(file, subject);
  const std::string mode = option(subject, "mode");
  Texts settings;
  for (const std::string& name : listed(subject, "disable")) {
    std::string pair = workers_entry(subject, name);
    settings.push_back(pair.replace(pair.find(','), 1, ":").substr(1, pair.size() - 2));
  }
  if (option(subject, "fast_math") == "on") {
    settings.emplace_back("\"cpp.enable_unsafe_math_opt_flag\": True");
  }
  file.set("COMPILED", mode != "eager");
  file.set("NEEDS_CXX", mode == "inductor" && option(subject, "device") == "cpu");
  file.define("BACKEND", text_literal(mode == "dynamo" ? "eager" : mode));
  if (mode == "inductor") file.define("OPTIONS", bracketed("{", settings, "}", 0, 10));
}

void add_paddle(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_paddle", "paddle_arrays"});
  file.set("COMPILED", option(subject, "mode") != "eager");
  file.define("DEVICE", text_literal(option(subject, "device")));
}

void add_tensorflow(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_tensorflow", "ml_arrays"});
  Texts settings = {"\"min_graph_nodes\": -1"};
  for (const std::string& name : described(subject, "disable")->choices) {
    const bool on = std::ranges::count(listed(subject, "disable"), name) == 0;
    settings.push_back(fmt::format("{}: {}", text_literal(name), truth(on)));
  }
  const std::string device = uppercase(option(subject, "device"));
  file.set("COMPILED", option(subject, "mode") != "eager");
  file.define("JIT_COMPILE", truth(option(subject, "mode") == "xla"));
  file.define("GRAPPLER", bracketed("{", settings, "}", 0, 11));
  file.define("DEVICE", text_literal(device.find(':') == device.npos ? device + ":0" : device));
  file.define("TF32", truth(option(subject, "precision") == "tf32"));
}

void add_command(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"script_command", "ml_arrays"});
  file.define("PROGRAM", setting_literal(launch_command(subject.spec).front()));
  define_output_types(file, subject.model);
}

void add_class(PythonFile& file, const ScriptSubject& subject) {
  file.add_templates({"user_class", "script_class", "ml_arrays"});
  Texts settings;
  for (const auto& [key, values] : subject.spec.options) {
    if (key == "class" || key == "python") continue;
    settings.push_back(fmt::format("{}: {}", text_literal(key), list_of_settings(values, 4, 0)));
  }
  Texts outputs;
  for (const ValueInfo& output : subject.model.graph.outputs) outputs.push_back(output.name);
  file.define("CLASS", setting_literal(class_target(subject.spec)));
  file.define("SETTINGS", bracketed("{", settings, "}", 0, 11));
  file.define("OUTPUT_NAMES", list_of_texts(outputs, 0, 15));
  define_input_names(file, subject.model);
}

using Writer = void (*)(PythonFile&, const ScriptSubject&);

constexpr auto kWriters = std::to_array<std::pair<std::string_view, Writer>>({
    {"ort", add_ort},
    {"tvm", add_tvm},
    {"iree", add_iree},
    {"openvino", add_openvino},
    {"xla", add_xla},
    {"torch", add_torch},
    {"inductor", add_inductor},
    {"paddle", add_paddle},
    {"tensorflow", add_tensorflow},
    {"command", add_command},
});

}  // namespace

void add_backend(PythonFile& file, const ScriptSubject& subject) {
  file.add_source("import os");
  if (is_users_class(subject.spec.name)) return add_class(file, subject);
  for (const auto& [name, write] : kWriters) {
    if (name == subject.spec.name) return write(file, subject);
  }
  throw Unsupported(fmt::format("a repro.py for the backend {}", subject.spec.name));
}

}  // namespace ulpine::repro
