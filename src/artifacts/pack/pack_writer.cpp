#include "artifacts/pack/pack_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "artifacts/folders/folders.h"
#include "artifacts/pack/pack.h"
#include "artifacts/repro/script_backends.h"
#include "backend/installed.h"
#include "backend/requests.h"
#include "base/error.h"
#include "base/home.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_io.h"
#include "ir/types.h"
#include "judge/folders/case_io.h"
#include "judge/inside/taps.h"
#include "process/failure.h"
#include "process/installation.h"
#include "tools/campaign/store/digest.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

Descriptor new_file(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() < 0) refuse("cannot write {}: {}", path.string(), std::strerror(errno));
  return file;
}

void copy_file_to(const fs::path& from, const fs::path& to) {
  make_directories(to.parent_path());
  write_file(to, map_file(from).view());
}

// Without the dialects' helpers, which the emitted source holds.
void copy_workers(const fs::path& folder) {
  const fs::path workers = own_file("share/ulpine/workers");
  for (const fs::path& file : fs::recursive_directory_iterator(workers)) {
    if (file.extension() != ".py" || file.parent_path().filename() == "dialect") continue;
    copy_file_to(file, file.filename() == "run_pack.py"
                           ? folder / "run.py"
                           : folder / "workers" / file.lexically_relative(workers));
  }
}

// A model of nothing but the further outputs, which the runner appends to the plain one.
std::string tap_bytes(const Model& tapped, size_t taps) {
  Model outputs{.graph = {.name = "tapped"}, .ir_version = tapped.ir_version};
  const auto added = std::span(tapped.graph.outputs).last(taps);
  outputs.graph.outputs.assign(added.begin(), added.end());
  return *model_bytes(outputs, SIZE_MAX);
}

}  // namespace

struct PackWriter::Variant {
  SubjectPtr subject;
  std::string model_file;
  std::string taps_file;
};

PackWriter::PackWriter(fs::path folder, Runtime& runtime)
    : folder_(std::move(folder)),
      runtime_(runtime),
      tensors_(new_file(folder_ / "tensors.bin")),
      writer_(tensors_.get()),
      jobs_(folder_ / "jobs.jsonl") {}

Json PackWriter::worker_for(const BackendSpec& spec) {
  const BackendKind::Worker worker = backend_kind(spec.name).worker;
  if (worker == BackendKind::Worker::command || spec.name == "glow" ||
      spec.options.contains("lib")) {
    refuse("backend \"{}\" cannot go in a pack, which runs compilers from Python", to_string(spec));
  }
  if (worker == BackendKind::Worker::native) return {"workers/start.py", "ort.packed_worker"};
  if (!is_users_class(spec.name)) return {"workers/start.py", spec.name + "_worker.worker"};
  std::string target = with_home(class_target(spec));
  if (const fs::path file = file_of_class(target); file.is_absolute()) {
    const fs::path copy = fs::path("classes") / fmt::to_string(backends_.size()) / file.filename();
    copy_file_to(file, folder_ / copy);
    id_ = digest(map_file(file).view(), id_);
    target.replace(0, file.native().size(), copy);
  }
  return {"workers/python_worker.py", target};
}

size_t PackWriter::place_of(const BackendSpec& spec) {
  const std::string text = to_string(spec_to_store(spec));
  for (size_t i = 0; i < backends_.size(); ++i) {
    if (backends_[i]["spec"] == text) return i;
  }
  Json backend = {{"spec", text}, {"worker", worker_for(spec)}, {"options", Json::object()}};
  for (const auto& [key, values] : spec.options) {
    if (key == "python" || key == "threads" || key == "poison") {
      backend[key] = without_home(option_text(spec, key));
    } else if (key != "class" && backend_kind(spec.name).worker != BackendKind::Worker::native) {
      backend["options"][key] = values;
    }
  }
  backends_.push_back(std::move(backend));
  id_ = digest(text, id_);
  return backends_.size() - 1;
}

Json PackWriter::stored(const Data& value) {
  const auto [place, is_new] = stored_.try_emplace(fingerprint({&value, 1}));
  if (is_new) place->second = writer_.value(value);
  id_ = mix(id_, place->first);
  return place->second;
}

Json PackWriter::compile_request(const BackendSpec& spec, const Variant& variant,
                                 std::span<const Data> inputs) {
  const BackendKind& kind = backend_kind(spec.name);
  nlohmann::json request = job_request("compile", spec, *variant.subject, inputs);
  if (kind.worker == BackendKind::Worker::native) {
    request["options"] = nlohmann::json::object();
    request["source"] = repro::packed_ort_source(spec, variant.subject->graph(), runtime_.pool());
  }
  if (kind.dialect.empty()) {
    request["model"] = variant.model_file;
    if (!variant.taps_file.empty()) request["taps"] = variant.taps_file;
    return request;
  }
  try {
    add_source(request, *variant.subject, kind,
               [&](const Data& weight) -> nlohmann::json { return stored(weight); });
  } catch (const BackendFailure& lack) {
    request["reply"] = {{"status", "unsupported"}, {"message", lack.what()}};
  }
  return request;
}

// As judge() makes them: it compiles for each shape, and runs the first sample twice.
Json PackWriter::requests_for(const BackendSpec& spec, const Case& test_case,
                              const Variant& variant) {
  Json requests = Json::array();
  std::optional<Shapes> compiled_for;
  const auto run = [&](std::span<const Data> inputs) -> Json& {
    const Shapes shapes = shapes_of(inputs);
    if (std::exchange(compiled_for, shapes) != shapes)
      requests.push_back(compile_request(spec, variant, inputs));
    Json request = {{"request", "run"}, {"inputs", Json::array()}};
    for (const Data& input : inputs) request["inputs"].push_back(stored(input));
    return requests.emplace_back(std::move(request));
  };
  for (size_t i = 0; i < test_case.samples.size(); ++i) {
    const Sample& sample = test_case.samples[i];
    const std::vector<Data> inputs = inputs_of(test_case, sample);
    for (const std::vector<Data>& earlier : sample.earlier) run(earlier);
    run(inputs)["sample"] = i;
    if (i == 0 && sample.earlier.empty() && variant.taps_file.empty()) run(inputs)["sample"] = i;
  }
  return requests;
}

void PackWriter::add(const std::string& name, const std::string& was, const Case& test_case) {
  const fs::path own = free_path(folder_ / kPackedCases / file_name_for(name));
  const fs::path relative = own.lexically_relative(folder_);
  save_case(test_case, own);
  const Subject& subject = *test_case.subject;
  std::vector<Variant> variants = {{test_case.subject, relative / subject.file_name()}};
  std::vector<Names> taps;
  if (test_case.judging.inside != LookInside::never)
    taps = taps_to_try(subject, inputs_of(test_case, test_case.samples.front()));
  for (const Names& names : taps) {
    const Variant& tapped =
        variants.emplace_back(with_taps(subject, names), variants.front().model_file,
                              relative / fmt::format("taps_{}.bin", variants.size() - 1));
    write_file(folder_ / tapped.taps_file, tap_bytes(tapped.subject->model(), names.size()));
  }
  Json places = Json::array();
  for (const BackendSpec& spec : test_case.backends) {
    Json job = {{"case", cases_.size()},
                {"backend", places.emplace_back(place_of(spec))},
                {"plain", requests_for(spec, test_case, variants.front())},
                {"tapped", Json::array()}};
    for (const Variant& tapped : std::span(variants).subspan(1))
      job["tapped"].push_back(requests_for(spec, test_case, tapped));
    jobs_.write(compact(job) + "\n");
  }
  cases_.push_back({{"name", own.filename()},
                    {"was", was},
                    {"backends", places},
                    {"taps", taps},
                    {"generated", missing_inputs(subject.model(), test_case.samples.front().given)},
                    {"unreached", test_case.unreached}});
  id_ = digest(compact(cases_.back()), mix(id_, fingerprint(subject.model())));
}

PackReport PackWriter::finish() {
  jobs_.commit();
  copy_workers(folder_);
  const Json manifest = {
      {"id", fmt::format("{:016x}", id_)}, {"backends", backends_}, {"cases", cases_}};
  write_file(folder_ / kPackManifest, document("pack", manifest));
  PackReport report{.cases = std::ssize(cases_)};
  for (const Json& backend : backends_) report.backends.push_back(backend["spec"]);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_))
    report.bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return report;
}

}  // namespace ulpine
