#include <fmt/format.h>

#include <array>
#include <cmath>

#include "tools/drift/effect.h"
#include "views/drift_report.h"
#include "views/json/csv.h"
#include "views/json/document.h"

namespace ulpine {
namespace {

Json figure_or_null(const std::optional<double>& value) { return value ? number(*value) : Json(); }

auto twins_of(const DriftRow& row) {
  return std::array{std::pair{"baseline", &row.baseline}, std::pair{"narrow", &row.narrow},
                    std::pair{"nudged", &row.nudged}};
}

Json row_json(const DriftRow& row) {
  Json json = {{"step", row.step}};
  for (const auto& [name, twin] : twins_of(row)) {
    Json& state = json[name] = {{"train_loss", figure_or_null(twin->train_loss)},
                                {"loss", figure_or_null(twin->loss)},
                                {"accuracy", figure_or_null(twin->accuracy)}};
    if (twin == &row.baseline) continue;
    state.update({{"drift", figure_or_null(twin->drift)},
                  {"max_abs", figure_or_null(twin->max_abs)},
                  {"relative", figure_or_null(twin->relative)},
                  {"layers", Json::array()}});
    for (const double drift : twin->layers) state["layers"].push_back(figure_or_null(drift));
  }
  return json;
}

Json effect_json(const TrainingEffect& effect) {
  return {{"verdict", name_of(effect.harm)},
          {"change", number(effect.change)},
          {"low", number(effect.low)},
          {"high", number(effect.high)}};
}

Json effects_json(const TrainingEffects& effects) {
  Json json = effect_json(effects.whole);
  json.update({{"loss", effects.loss}, {"spread", effects.spread}, {"ranking", Json::array()}});
  for (const TrainingEffect& part : effects.parts) {
    json["ranking"].push_back(effect_json(part));
    json["ranking"].back()["name"] = part.part;
  }
  return json;
}

Json run_json(const DriftRun& run) {
  Json json = {{"backend", run.backend}, {"outcome", name_of(run.outcome)}};
  if (!run.message.empty()) json["message"] = run.message;
  if (!run.rows.empty()) {
    const DriftRow& last = run.rows.back();
    json.update({{"product", run.product},
                 {"version", run.version},
                 {"steps", last.step},
                 {"drift", figure_or_null(last.narrow.drift)},
                 {"ulp_drift", figure_or_null(last.nudged.drift)},
                 {"narrowed", run.narrowed},
                 {"kept", run.kept},
                 {"loss", run.loss},
                 {"train_examples", run.train_examples},
                 {"test_examples", run.test_examples},
                 {"batch_size", run.batch_size}});
  }
  const std::optional<TrainingEffects> effects = effects_of(run.seeds);
  json.update({{"effect", effects ? effects_json(*effects) : Json()}, {"seeds", Json::array()}});
  for (const SeedLosses& each : run.seeds) {
    json["seeds"].push_back({{"seed", each.seed},
                             {"baseline", number(each.baseline)},
                             {"narrow", number(each.narrow)}});
  }
  if (!run.activation.empty()) json["activation"] = run.activation;
  json.update({{"seconds", run.seconds}, {"layers", Json::array()}, {"history", Json::array()}});
  for (const TrainedLayer& layer : run.layers) {
    json["layers"].push_back({{"name", layer.name}, {"weights", layer.weights}});
  }
  for (const DriftRow& row : run.rows) json["history"].push_back(row_json(row));
  return json;
}

std::string csv_number(const std::optional<double>& value) {
  return value ? fmt::to_string(std::fabs(*value)) : "";
}

}  // namespace

std::string drift_json(const DriftReport& report) {
  const DriftPlan& plan = report.plan;
  Json json = {{"operators", plan.operators},
               {"dtype", plan.dtype},
               {"data", plan.data},
               {"model", plan.model.empty() ? Json() : Json(plan.model)},
               {"swaps", plan.swaps},
               {"optimizer", plan.optimizer},
               {"learning_rate", plan.learning_rate},
               {"loss_scale", plan.loss_scale},
               {"seed", plan.seed},
               {"results", Json::array()}};
  for (const DriftRun& run : report.runs) json["results"].push_back(run_json(run));
  return document("drift", json, &report.environment);
}

std::string drift_csv(const DriftReport& report) {
  std::string text = "backend,step,twin,drift,max_abs,relative,train_loss,loss,accuracy\n";
  for (const DriftRun& run : report.runs) {
    for (const DriftRow& row : run.rows) {
      for (const auto& [name, twin] : twins_of(row)) {
        text += csv_line(std::array{run.backend, fmt::to_string(row.step), std::string(name),
                                    csv_number(twin->drift), csv_number(twin->max_abs),
                                    csv_number(twin->relative), csv_number(twin->train_loss),
                                    csv_number(twin->loss), csv_number(twin->accuracy)});
      }
    }
  }
  return text;
}

std::string drift_layers_csv(const DriftReport& report) {
  std::string text = "backend,step,layer,drift,ulp_drift\n";
  for (const DriftRun& run : report.runs) {
    for (const DriftRow& row : run.rows) {
      for (size_t place = 0; place < run.layers.size(); ++place) {
        text += csv_line(std::array{run.backend, fmt::to_string(row.step), run.layers[place].name,
                                    csv_number(row.narrow.layers[place]),
                                    csv_number(row.nudged.layers[place])});
      }
    }
  }
  return text;
}

}  // namespace ulpine
