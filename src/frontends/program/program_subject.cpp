#include "frontends/program/program_subject.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/program/tracer.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// Its file goes at once, as a search makes many. The weights stay mapped.
Model take_model(const json& reply) {
  const fs::path file = reply.at("model").get<std::string>();
  Model model;
  try {
    model = load_model(file);
  } catch (const InputError& error) {
    throw Unsupported(fmt::format("its lowering is not valid: {}", error.what()));
  }
  std::error_code ignored;
  fs::remove(file, ignored);
  return model;
}

json request_for(const char* name, const fs::path& path, const TracerSetup& setup) {
  if (!fs::is_directory(path)) map_file(path);  // says why it cannot be read
  return {{"request", name},
          {"job",
           {{"file", fs::absolute(path)},
            {"folder", fs::current_path()},
            {"seed", setup.seed},
            {"device", setup.device}}}};
}

}  // namespace

Slice program_from(const std::shared_ptr<Tracer>& tracer, const Language* language,
                   Tracer::Answer answer) {
  const json& reply = answer.json;
  const auto trace = std::make_shared<Trace>(Trace{.number = reply.at("number"),
                                                   .language = language,
                                                   .file = reply.at("job").at("file"),
                                                   .source = reply.at("source"),
                                                   .job = reply.at("job").dump(),
                                                   .inputs = std::move(answer.inputs),
                                                   .eager = std::move(answer.outputs),
                                                   .makers = reply.at("makers"),
                                                   .unlowered = reply.at("unlowered"),
                                                   .leaks = reply.at("leaks"),
                                                   .drawn = reply.at("drawn"),
                                                   .probed = reply.at("probed"),
                                                   .dead_layer = reply.at("dead_layer"),
                                                   .is_kernel_test = reply.at("kernel_test"),
                                                   .is_made_up = reply.at("made_up")});
  for (const json& statement : reply.at("statements")) {
    trace->statements.push_back(
        {.name = statement.at("name"), .op = statement.at("op"), .index = statement.at("index")});
  }
  Model model = take_model(reply);
  // Only a value with a type is tapped, and most of the lowering's exist nowhere else.
  std::erase_if(model.graph.types,
                [&](const auto& type) { return !trace->makers.contains(type.first); });
  const size_t nodes = model.graph.nodes.size();
  return {std::make_shared<ProgramSubject>(std::move(model), tracer, trace, nodes), trace->inputs};
}

ProgramSubject::ProgramSubject(Model lowering, std::shared_ptr<Tracer> tracer,
                               std::shared_ptr<const Trace> trace, size_t nodes)
    : Subject(std::move(lowering), {}),
      tracer_(std::move(tracer)),
      trace_(std::move(trace)),
      nodes_(nodes) {}

json ProgramSubject::job() const {
  if (graph().nodes.size() != nodes_) throw Unsupported("running a part of a program's lowering");
  if (graph().outputs.size() <= trace_->eager.size()) return json::parse(trace_->job);
  Names taps;
  for (const ValueInfo& output : std::span(graph().outputs).subspan(trace_->eager.size()))
    taps.push_back(output.name);
  return tracer_->ask({{"request", "tap"}, {"number", trace_->number}, {"names", taps}})
      .json.at("job");
}

std::optional<std::vector<Data>> ProgramSubject::widened() const {
  std::vector<Data> outputs =
      tracer_->ask({{"request", "widen"}, {"number", trace_->number}}).outputs;
  if (outputs.empty()) return {};
  return outputs;
}

size_t ProgramSubject::count_edits(std::string_view kind) const {
  return tracer_->ask({{"request", "count"}, {"number", trace_->number}, {"kind", kind}})
      .json.at("count");
}

size_t ProgramSubject::lost_edits() const { return tracer_->losses(); }

std::optional<Slice> ProgramSubject::edited(std::string_view kind,
                                            std::span<const size_t> chosen) const {
  // An edit may take an index out of range, which costs a GPU's process. Each restart is slow.
  constexpr size_t kMostLosses = 16;
  if (tracer_->losses() >= kMostLosses) return {};
  try {
    Tracer::Answer answer = tracer_->ask({{"request", "edit"},
                                          {"number", trace_->number},
                                          {"kind", kind},
                                          {"chosen", std::vector(chosen.begin(), chosen.end())}});
    if (!answer.json.contains("number")) return {};
    return program_from(tracer_, trace_->language, std::move(answer));
  } catch (const Unsupported&) {
    return {};
  } catch (const InputError&) {
    return {};
  }
}

std::pair<std::string, std::optional<bool>> ProgramSubject::write_repro(const fs::path& folder,
                                                                        json test) const {
  test.update({{"request", "repro"}, {"number", trace_->number}, {"folder", fs::absolute(folder)}});
  const json reply = tracer_->ask(test).json;
  if (!reply.contains("fails")) return {};
  return {reply.at("printed"), reply.at("fails").get<bool>()};
}

SubjectPtr ProgramSubject::changed_to(Model model) const {
  return std::make_shared<ProgramSubject>(std::move(model), tracer_, trace_, nodes_);
}

std::string ProgramSubject::file_name() const { return "program" + extension_of(trace_->file); }

void ProgramSubject::save(const fs::path& path) const {
  tracer_->ask({{"request", "save"}, {"number", trace_->number}, {"file", fs::absolute(path)}});
}

Slice load_program(const fs::path& path, const TracerSetup& setup) {
  json request = request_for("lower", path, setup);
  if (setup.measures) request["job"]["measured"] = true;
  const auto tracer = std::make_shared<Tracer>(setup.command, setup.limits);
  if (!setup.inputs_for) {
    return naming(path.string(),
                  [&] { return program_from(tracer, setup.language, tracer->ask(request)); });
  }
  const json declare = request_for("declare", path, setup);
  const std::vector<Data> inputs = setup.inputs_for(
      naming(path.string(), [&] { return onnx_subject(take_model(tracer->ask(declare).json)); }));
  return naming(path.string(),
                [&] { return program_from(tracer, setup.language, tracer->ask(request, inputs)); });
}

ExportedProgram export_program(const fs::path& path, const TracerSetup& setup, Exporter exporter) {
  json request = request_for("export", path, setup);
  request["ours"] = exporter == Exporter::ours;
  Tracer tracer(setup.command, setup.limits);
  return naming(path.string(), [&] {
    Tracer::Answer answer = tracer.ask(request);
    return ExportedProgram{{onnx_subject(take_model(answer.json)), std::move(answer.inputs)},
                           std::move(answer.outputs)};
  });
}

}  // namespace ulpine
