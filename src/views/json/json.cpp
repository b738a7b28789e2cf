#include "views/json/json.h"

#include <algorithm>
#include <cmath>
#include <set>
#include "backend/description_wire.h"
#include "backend/platform_names.h"
#include "base/home.h"
#include "judge/lineage.h"
#include "views/json/document.h"
#include "views/trial_text.h"

namespace ulpine {
namespace {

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
  if (const auto& accuracy = output.accuracy) {
    json["rms_error"] = number(accuracy->rms_error);
    json["sqnr_db"] = number(accuracy->sqnr_db);
    json["cosine"] = number(accuracy->cosine);
    json["gain_error"] = number(accuracy->gain_error);
  }
  if (const auto& pattern = output.pattern) {
    json["pattern"] = {{"kind", name_of(pattern->kind)},
                       {"found", number(pattern->found)},
                       {"allowed", number(pattern->allowed)},
                       {"text", pattern_text(*pattern)}};
    if (pattern->axis >= 0)
      json["pattern"].update({{"axis", pattern->axis}, {"index", pattern->index}});
  }
  add_text(json, "doubt_node", output.doubt_node);
  add_text(json, "problem", output.problem);
  return json;
}

Json trial_json(const std::string& model, const BackendTrial& trial) {
  Json json = {{"model", model},           {"backend", trial.backend},
               {"sample", trial.sample},   {"verdict", name_of(trial.verdict())},
               {"outputs", Json::array()}, {"trusted_nodes", trial.judgement.trusted_nodes}};
  if (trial.step) json["step"] = *trial.step;
  add_text(json, "product", trial.product);
  add_text(json, "version", trial.version);
  add_text(json, "device", trial.device);
  add_text(json, "precision", trial.precision);
  if (trial.platform != Platform::cpu) json["platform"] = name_of(trial.platform);
  add_text(json, "message", trial.message);
  add_text(json, "last_output", trial.last_output);
  add_text(json, "hint", trial.hint);
  add_text(json, "path", trial.saved);
  return json;
}

void add_layers(Json& json, const Layers& layers, Verdict verdict) {
  json["layers"] = Json::array();
  for (const Layer& layer : layers.rows) {
    Json row = {{"node", layer.node}, {"op", layer.op}, {"index", layer.index}};
    row.update(output_json(layer.value));
    json["layers"].push_back(std::move(row));
  }
  json["cured_by_exposing"] =
      is_finding(verdict) && layers.stopped.empty() && layers.first_finding() == nullptr;
  add_text(json, "layers_stopped", layers.stopped);
}

void add_judgement(Json& json, const BackendTrial& trial) {
  for (const OutputJudgement& output : trial.judgement.outputs) {
    json["outputs"].push_back(output_json(output));
  }
  json["against"] = trial.truth;
  if (trial.tolerance && trial.tolerance->level) {
    json["tolerance"] = *trial.tolerance->level;
  } else if (trial.tolerance) {
    json["atol"] = trial.tolerance->atol;
    json["rtol"] = trial.tolerance->rtol;
  }
  json["shadows"] = trial.judgement.shadows;
  json["known"] = trial.known;
  if (trial.baseline)
    json.update({{"baseline", name_of(*trial.baseline)}, {"change", name_of(trial.change)}});
  if (const auto& inside = trial.judgement.inside) {
    json["inside"] = {{"values", inside->values},
                      {"faithful", inside->faithful},
                      {"detectable_relative", number(inside->detectable_relative)}};
    if (const auto& first = inside->first_wrong) {
      json["inside"]["first_wrong"] = {{"node", first->node},
                                       {"op", first->op},
                                       {"index", first->index},
                                       {"segment", first->indices},
                                       {"value", output_json(first->value)}};
    }
  }
  add_text(json, "cause", trial.judgement.cause);
  json["notes"] = trial.judgement.notes;
  if (!trial.unreached.empty()) json["unreached"] = trial.unreached;
  add_text(json, "overflow_node", trial.judgement.overflow_node);
  if (trial.layers) add_layers(json, *trial.layers, trial.verdict());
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
  return {{"results", std::move(results)}, {"errors", std::move(errors)}};
}

Json judged_json(const std::string& model, const BackendTrial& trial) {
  Json json = trial_json(model, trial);
  add_judgement(json, trial);
  return json;
}

Json node_json(const Node& node) {
  return {{"node", node.label()}, {"op", node.op}, {"index", node.index}};
}

void add_culprit(Json& json, const Culprit& culprit) {
  json["passes"] = culprit.passes;
  json["cause"] = name_of(culprit.kind);
  if (culprit.cure) json["cure"] = to_string(*culprit.cure);
}

void add_repeats(Json& json, const Repeats& repeats) {
  json["flaky"] = repeats.flaky();
  if (repeats.flaky()) json["repeats"] = {{"runs", repeats.runs}, {"failures", repeats.failures}};
}

Json suspect_json(const Suspect& suspect, const Bisection& search, const std::string& model) {
  const std::vector<Node>& nodes = search.subject->graph().nodes;
  Json json = node_json(nodes[suspect.group.back()]);
  add_culprit(json, suspect.culprit);
  json["other_cures"] = suspect.culprit.alternatives;
  json["verdict"] = name_of(suspect.failure.verdict());
  json["fails_alone"] = suspect.fails_alone;
  json["fails_with_prologue"] = suspect.fails_with_prologue;
  json["needs_threads"] = suspect.needs_threads;
  add_repeats(json, search.repeats);
  for (const size_t place : suspect.group) json["group"].push_back(node_json(nodes[place]));
  json["result"] = judged_json(model, suspect.failure);
  return json;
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
    json["options"].push_back(option_json(option));
  }
  return json;
}

}  // namespace

std::string json_without_home(std::string_view text) {
  return without_home(without_home(text), [](const std::string& path) {
    const std::string quoted = compact(path);
    return quoted.substr(1, quoted.size() - 2);
  });
}

std::string check_json(const Report& report) {
  Json json = report_json(report, add_judgement);
  std::set<std::string> own_values;
  for (const ModelReport& model : report.models) {
    for (const BackendTrial& trial : model.trials) {
      own_values.insert(trial.own_values.begin(), trial.own_values.end());
    }
  }
  if (!own_values.empty()) json["own_values"] = own_values;
  if (report.has_known) json["unmatched_known"] = stale_json(report.unmatched_known);
  return document("check", json, &report.environment);
}

std::string run_json(const Report& report) {
  return document("run", report_json(report, add_files), &report.environment);
}

std::string bisect_json(const BisectReport& report) {
  Json json = {{"suspects", Json::array()}, {"results", Json::array()}};
  int64_t runs = 0;
  bool flaky = false;
  bool more_faults = false;
  for (const Bisection& search : report.searches) {
    for (const Suspect& suspect : search.suspects) {
      json["suspects"].push_back(suspect_json(suspect, search, report.model));
    }
    for (const BackendTrial& trial : search.trials) {
      json["results"].push_back(judged_json(report.model, trial));
    }
    runs += search.runs;
    flaky |= search.repeats.flaky();
    more_faults |= search.more_faults;
  }
  json.update({{"flaky", flaky},
               {"more_faults", more_faults},
               {"runs", runs},
               {"test_files", report.test_files}});
  return document("bisect", json, &report.environment);
}

std::string reduce_json(const ReduceReport& report) {
  Json json = {{"model", report.model},
               {"fails", report.reduction.has_value()},
               {"finished", report.stopped_by.empty()},
               {"runs", report.runs},
               {"seconds", report.seconds}};
  if (const std::optional<Reduction>& reduction = report.reduction) {
    json["path"] = report.folder.string();
    json["original_nodes"] = reduction->original_nodes;
    json["nodes"] = reduction->test_case.subject->graph().nodes.size();
    if (reduction->suspect) json["suspect"] = node_json(*reduction->suspect);
    add_culprit(json, reduction->culprit.value_or(Culprit()));
    add_repeats(json, reduction->repeats);
    json["more_faults"] = reduction->more_faults;
    json["own_values"] = reduction->failure.own_values;
    json["result"] = judged_json(report.folder, reduction->failure);
  } else if (report.original) {
    json["result"] = judged_json(report.model, *report.original);
  }
  if (json.contains("result")) json["verdict"] = std::string(json["result"]["verdict"]);
  return document("reduce", json, &report.environment);
}

std::string campaign_json(const CampaignReport& report) {
  const Totals& totals = report.totals;
  Json json = {{"tests", totals.tests},
               {"seconds", totals.seconds},
               {"backend_seconds", totals.backend_seconds},
               {"outcomes", totals.outcomes},
               {"findings", Json::array()}};
  if (report.of_users_model) json["may_hold_own_values"] = true;
  for (const Finding& finding : report.findings) {
    json["findings"].push_back({{"id", finding.id},
                                {"bug", finding.diagnosis.bug},
                                {"class", name_of(finding.diagnosis.kind)},
                                {"title", finding.diagnosis.title},
                                {"verdict", finding.verdict},
                                {"ops", finding.ops},
                                {"passes", finding.passes},
                                {"path", finding.path()},
                                {"backend", finding.backend},
                                {"summary", finding.summary},
                                {"known", report.known.contains(finding.id)},
                                {"tests", finding.hits},
                                {"first_test", finding.test},
                                {"seconds", finding.seconds}});
  }
  json["bugs"] = Json::array();
  for (const Bug& bug : report.bugs()) {
    std::vector<std::string> ids(bug.findings.size());
    std::ranges::transform(bug.findings, ids.begin(), &Finding::id);
    json["bugs"].push_back({{"id", bug.diagnosis().bug},
                            {"class", name_of(bug.diagnosis().kind)},
                            {"title", bug.diagnosis().title},
                            {"findings", ids},
                            {"tests", bug.tests}});
  }
  for (const auto& [name, size, reached] : report.coverage)
    json["coverage"].push_back({{"part", name}, {"size", size}, {"reached", reached.size()}});
  add_text(json, "seed_failure", report.seed_failure);
  if (!report.stale.empty()) json["unmatched_known"] = stale_json(report.stale);
  if (!report.baseline.empty()) {
    json["baseline"] = {{"backend", report.baseline},
                        {"old", report.old_tests},
                        {"fixed", report.fixed_tests},
                        {"lost", report.lost_tests}};
  }
  return document(report.verb, json);
}

std::string replay_json(const ReplayReport& report) {
  Json json = {{"replayed", report.replayed}, {"results", Json::array()}};
  for (const Replayed& result : report.results) {
    Json entry = judged_json(report.source, result.trial);
    entry.update({{"id", result.id}, {"fixed", result.fixed()}});
    add_text(entry, "was", result.was);
    if (!result.ops.empty()) entry.update({{"ops", result.ops}, {"passes", result.passes}});
    add_text(entry, "bug", result.diagnosis.bug);
    // Only one test can be saved.
    if (!result.trial.own_values.empty()) json["own_values"] = result.trial.own_values;
    json["results"].push_back(std::move(entry));
  }
  const auto version = [&](std::optional<size_t> place) {
    return place ? Json(report.versions[*place]) : Json();
  };
  if (!report.versions.empty()) json["versions"] = report.versions;
  for (const BugHistory& history : report.histories) {
    Json fails = Json::array();
    for (const std::optional<bool> each : history.fails)
      fails.push_back(each ? Json(*each) : Json());
    json["history"].push_back({{"bug", history.bug},
                               {"title", history.title},
                               {"fails", fails},
                               {"began", version(history.began())},
                               {"ended", version(history.ended())}});
  }
  if (!report.stale.empty()) json["unmatched_known"] = stale_json(report.stale);
  return document("replay", json);
}

std::string mutate_json(const MutateReport& report) {
  const Json json = {{"model", report.model},
                     {"folder", report.folder.string()},
                     {"method", name_of(report.plan.method)},
                     {"seed", report.plan.random_seed},
                     {"mutations", report.plan.count},
                     {"kinds", report.kinds()},
                     {"seed_nodes", report.last.lineage->seed->graph().nodes.size()},
                     {"nodes", report.last.subject->graph().nodes.size()},
                     {"files", report.files()},
                     {"seconds", report.seconds}};
  return document("mutate", json);
}

std::string pack_json(const PackReport& report) {
  return document("pack", {{"folder", report.folder},
                           {"cases", report.cases},
                           {"backends", report.backends},
                           {"bytes", report.bytes}});
}

std::string backends_json(const BackendsReport& report) {
  Json json = {{"backends", Json::array()}};
  for (const BackendReport& backend : report.backends)
    json["backends"].push_back(backend_json(backend));
  return document("backends", json);
}

std::string written_page_json(const WrittenPage& page) {
  return document(page.verb, {{"path", page.path}});
}

}  // namespace ulpine
