#include "tools/bench/workload.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/program/program_subject.h"
#include "inputs/arguments.h"
#include "ir/types.h"
#include "judge/folders/find_models.h"
#include "tensor/literal.h"
#include "tools/bench/compiled_module.h"
#include "tools/bench/fetch/fetch.h"
#include "tools/bench/made_up_inputs.h"
#include "tools/bench/values.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Those in one data set of a model's folder.
Words stored_values(std::span<const fs::path> sets, size_t index, std::string_view prefix) {
  Words values;
  if (index >= sets.size()) return values;
  for (const fs::path& file : numbered_files(sets[index], prefix)) {
    values.push_back('@' + file.string());
  }
  return values;
}

// What a module does not declare, its values show.
std::vector<ValueInfo> ports_for(const Words& values, std::string_view role) {
  std::vector<ValueInfo> ports;
  for (const std::string& value : values) {
    ValueInfo& port = ports.emplace_back(fmt::format("{}{}", role, ports.size()));
    if (value == kIgnoredOutput) continue;
    const Arguments given = read_arguments({&value, 1}, {role, {port}, 1}).front();
    port.type = {given.at(port.name).value.tensor.dtype()};
  }
  return ports;
}

// IREE's integers have no sign, so the values that are given in order decide theirs.
void adopt_signs(std::vector<ValueInfo>& declared, const Words& values, std::string_view role) {
  for (size_t i = 0; i < std::min(declared.size(), values.size()); ++i) {
    if (values[i] == kIgnoredOutput) continue;
    if (!is_literal(values[i]) && !(values[i].starts_with('@') && values[i].ends_with(".npy")))
      return;
    DType& dtype = declared[i].type.dtype;
    if (is_float(dtype) || !info(dtype).is_signed) continue;
    const DType given = ports_for({values[i]}, role).front().type.dtype;
    if (!is_float(given) && info(given).bits == info(dtype).bits) dtype = given;
  }
}

// An IREE module. Only its signature is known, so it can be run and timed, and no more.
class CompiledModule : public Subject {
 public:
  CompiledModule(Model signature, const fs::path& file)
      : Subject(std::move(signature), fs::absolute(file)) {}

  SubjectPtr changed_to(Model) const override { refuse("a compiled module cannot be changed"); }
  std::string file_name() const override { return "module.vmfb"; }
  void save(const fs::path& path) const override { write_file(path, map_file(file()).view()); }
  std::optional<std::string> bytes(size_t) const override { return {}; }
  std::string text() const override { return {}; }
  std::vector<ValueInfo> declarations() const override { return {}; }
};

SubjectPtr load_module(const fs::path& file, const std::string& function, const Words& inputs,
                       const Words& expected) {
  Model model;
  if (std::optional<Graph> declared = declared_signature(map_file(file).view(), function)) {
    model.graph = std::move(*declared);
    adopt_signs(model.graph.inputs, inputs, "input");
    adopt_signs(model.graph.outputs, expected, "output");
  } else {
    model.graph = {.inputs = ports_for(inputs, "input"), .outputs = ports_for(expected, "output")};
  }
  return std::make_shared<CompiledModule>(std::move(model), file);
}

using Expected = std::map<size_t, Data>;

// One set, or one for each iteration in a Polygraphy file.
std::vector<Expected> read_expected(const Words& values, const std::vector<ValueInfo>& outputs) {
  if (values.empty()) return {};
  std::vector<ValueInfo> wanted = outputs;
  Words kept;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto ignores = [&](const ValueInfo& output) {
      return values[i] == fmt::format("{}={}", output.name, kIgnoredOutput) ||
             (values[i] == kIgnoredOutput && i < outputs.size() && output.name == outputs[i].name);
    };
    if (std::erase_if(wanted, ignores) == 0) kept.push_back(values[i]);
  }
  const Slots slots{"output", wanted, wanted.size()};
  std::vector<Expected> sets;
  for (const Arguments& given : read_arguments(kept, slots)) {
    Expected& expected = sets.emplace_back();
    for (const ValueInfo& output : slots.infos) {
      const auto found = given.find(output.name);
      if (found == given.end()) {
        throw InputError(fmt::format("nothing is expected of the output \"{}\"", output.name),
                         fmt::format("give a value, or {}, for each of the {} outputs",
                                     kIgnoredOutput, outputs.size()));
      }
      const auto place = std::ranges::find(outputs, output.name, &ValueInfo::name);
      expected[place - outputs.begin()] = found->second.value;
    }
  }
  return sets;
}

// A folder's outputs are for its own inputs, so without those they say nothing of zeros.
Expected read_own_outputs(const Model& model, std::span<const fs::path> folders, size_t index,
                          const GivenInputs& given, bool verify) {
  const Words values = stored_values(folders, index, "output");
  if (values.empty()) return {};
  if (missing_inputs(model, given).empty()) return read_expected(values, model.graph.outputs)[0];
  if (!verify) return {};
  throw InputError(
      fmt::format("{} stores outputs, but no input_0.npy that they came from",
                  folders[index].string()),
      "add the inputs, or give --input and --expected_output; or name the model's file, and the "
      "oracle judges");
}

std::string digest_of(const Workload& workload, const std::string& function) {
  const Model& model = workload.subject->model();
  std::string text = workload.compiled ? sha256_of_file(workload.subject->file()) + function
                                       : std::to_string(fingerprint(model));
  if (as_program(*workload.subject) != nullptr) text += workload.subject->text();
  text += fmt::format(" {}", fingerprint(workload.timed().inputs));
  for (const auto& [place, value] : workload.timed().expected) {
    text += fmt::format(" {}:{}", place, fingerprint(std::span(&value, 1)));
  }
  return sha256(text);
}

Workload program_workload(const Case& program) {
  const Sample sample{.given = program.samples.front().given};
  Workload workload{.subject = program.subject,
                    .sets = {{"its own inputs", sample, inputs_of(program, sample)}}};
  workload.digest = digest_of(workload, {});
  return workload;
}

}  // namespace

Workload load_workload(const BenchCase& bench_case, const TransferLimits& limits, bool verify,
                       const LoadProgram& load_program, Runtime& runtime) {
  const TempDir scratch;
  const fs::path source = fetch(bench_case.model, bench_case.base, limits);
  if (is_program_file(source)) return program_workload(load_program(source, bench_case, runtime));
  InputOptions inputs = bench_case.inputs;
  inputs.values = local_values(inputs.values, "input", bench_case.base, scratch.path(), limits);
  const Words expected =
      local_values(bench_case.expected, "output", bench_case.base, scratch.path(), limits);
  const std::vector<fs::path> folders =
      inputs.values.empty() ? data_sets(source) : std::vector<fs::path>();
  if (!bench_case.was_surveyed || source != bench_case.model) {
    Words values = inputs.values;
    values.insert(values.end(), expected.begin(), expected.end());
    name_unread_files(source, values);
  }

  const std::optional<fs::path> module = find_module(source);
  if (!module && !bench_case.function.empty()) refuse("only a .vmfb has functions to choose from");
  SubjectPtr subject =
      module ? load_module(*module, bench_case.function,
                           folders.empty() ? inputs.values : stored_values(folders, 0, "input"),
                           expected.empty() ? stored_values(folders, 0, "output") : expected)
             : load_subject(model_file(source));
  std::vector<GivenInputs> givens = bind_inputs(subject, source, inputs);
  std::vector<Expected> stated = read_expected(expected, subject->graph().outputs);
  if (stated.size() > 1 && stated.size() != givens.size()) {
    refuse("there are {} sets of stored outputs, but {} of inputs", stated.size(), givens.size());
  }
  if (bench_case.random_inputs && !stated.empty() && !stated.front().empty() &&
      !missing_inputs(subject->model(), givens.front()).empty()) {
    throw InputError("the stored outputs cannot be those of random inputs",
                     "give the inputs too, or leave them as zeros");
  }

  Workload workload{subject, module.has_value()};
  for (size_t i = 0; i < (verify ? givens.size() : 1); ++i) {
    workload.sets.push_back(
        {.title = i < folders.size() && folders[i] != source ? folders[i].filename().string()
                                                             : fmt::format("set {} of inputs", i),
         .sample = {static_cast<int64_t>(i), givens[i]},
         .expected = i < stated.size()
                         ? std::move(stated[i])
                         : read_own_outputs(subject->model(), folders, i, givens[i], verify)});
  }
  make_up_inputs(bench_case, verify, runtime, workload);
  workload.digest = digest_of(workload, bench_case.function);
  return workload;
}

}  // namespace ulpine
