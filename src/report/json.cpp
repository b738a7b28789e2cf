#include "report/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace ulpine {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

std::string document(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

void add_text(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json element(double value, const std::string& integer) {
  return Json::accept(integer) ? Json::parse(integer) : number(value);
}

Json output_json(const OutputJudgement& output) {
  Json json = {{"name", output.name},
               {"verdict", name_of(output.verdict)},
               {"type", output.type},
               {"elements", output.elements},
               {"wrong", output.wrong},
               {"undecided", output.undecided},
               {"overflowed", output.overflowed},
               {"max_sigma", number(output.max_sigma)},
               {"max_abs_error", number(output.max_abs_error)},
               {"detectable", number(output.detectable)},
               {"detectable_relative", number(output.detectable_relative)},
               {"undecided_reasons", Json::array()}};
  for (const auto& [reason, elements] : output.undecided_reasons) {
    json["undecided_reasons"].push_back({{"reason", reason}, {"elements", elements}});
  }
  if (const auto& worst = output.worst) {
    json["worst"] = {{"index", worst->index},
                     {"got", element(worst->got, worst->got_text)},
                     {"expected", element(worst->expected, worst->expected_text)},
                     {"band", number(worst->band)}};
  }
  add_text(json, "problem", output.problem);
  return json;
}

Json trial_json(const std::string& model, const BackendTrial& trial) {
  Json json = {{"model", model},           {"backend", trial.backend},
               {"sample", trial.sample},   {"verdict", name_of(trial.verdict())},
               {"outputs", Json::array()}, {"trusted_nodes", trial.judgement.trusted_nodes}};
  add_text(json, "product", trial.product);
  add_text(json, "version", trial.version);
  add_text(json, "device", trial.device);
  add_text(json, "message", trial.message);
  add_text(json, "last_output", trial.last_output);
  add_text(json, "hint", trial.hint);
  add_text(json, "path", trial.saved);
  return json;
}

void add_judgement(Json& json, const BackendTrial& trial) {
  for (const OutputJudgement& output : trial.judgement.outputs) {
    json["outputs"].push_back(output_json(output));
  }
  json["against"] = trial.truth;
  if (trial.tolerance) {
    json["atol"] = trial.tolerance->atol;
    json["rtol"] = trial.tolerance->rtol;
  }
  json["shadows"] = trial.judgement.shadows;
  json["known"] = trial.known;
  add_text(json, "overflow_node", trial.judgement.overflow_node);
}

void add_files(Json& json, const BackendTrial& trial) {
  for (const SavedOutput& output : trial.files) {
    json["outputs"].push_back(
        {{"name", output.name}, {"type", output.type}, {"file", output.file}});
  }
}

Json report_json(const Report& report, void (*add_detail)(Json&, const BackendTrial&)) {
  Json results = Json::array();
  Json errors = Json::array();
  for (const ModelReport& model : report.models) {
    for (const BackendTrial& trial : model.trials) {
      results.push_back(trial_json(model.model, trial));
      add_detail(results.back(), trial);
    }
    if (model.refusal) {
      errors.push_back({{"model", model.model}, {"message", model.refusal->message}});
      add_text(errors.back(), "hint", model.refusal->hint);
    }
  }
  const Environment& environment = report.environment;
  return {{"format", kFormat},
          {"results", std::move(results)},
          {"errors", std::move(errors)},
          {"environment",
           {{"ulpine", environment.ulpine},
            {"processor", environment.processor},
            {"features", environment.features},
            {"threads", environment.threads}}}};
}

Json backend_json(const BackendReport& backend) {
  Json json = {
      {"name", backend.name}, {"summary", backend.summary}, {"installed", backend.installed}};
  add_text(json, "problem", backend.problem);
  add_text(json, "setup", backend.setup);
  if (!backend.installed) return json;

  const Description& description = backend.description;
  json["product"] = description.product;
  json["version"] = description.version;
  json["capabilities"] = description.capabilities;
  json["passes"] = passes_of(description);
  json["modes"] = choices_of(description, "mode");
  json["targets"] = targets_of(description);
  json["options"] = Json::array();
  for (const OptionInfo& option : description.options) {
    json["options"].push_back({{"key", option.key},
                               {"help", option.help},
                               {"default", option.default_value},
                               {"choices", option.choices},
                               {"list", option.list},
                               {"passes", option.passes},
                               {"prerequisites", option.prerequisites}});
  }
  return json;
}

}  // namespace

std::string check_json(const Report& report) {
  Json json = report_json(report, add_judgement);
  if (!report.known_file.empty()) json["unmatched_known"] = Json::array();
  for (const KnownEntry& entry : report.unmatched_known) {
    json["unmatched_known"].push_back({{"line", entry.line}, {"entry", entry.text}});
  }
  return document(json);
}

std::string run_json(const Report& report) { return document(report_json(report, add_files)); }

std::string backends_json(std::span<const BackendReport> backends) {
  Json json = {{"format", kFormat}, {"backends", Json::array()}};
  for (const BackendReport& backend : backends) json["backends"].push_back(backend_json(backend));
  return document(json);
}

}  // namespace ulpine
