// The JSON and CSV of `precision`.
#include <fmt/ranges.h>

#include "views/json/csv.h"
#include "views/json/document.h"
#include "views/precision_report.h"

namespace ulpine {
namespace {

using namespace precision;

// A larger input is only in the saved case.
constexpr int64_t kMostListedElements = 256;
constexpr std::array<std::string_view, 3> kErrorNames = {"abs_error", "rel_error", "ulp"};

// Null where nothing was measured.
Json figure(double value) { return std::isnan(value) ? Json() : number(value); }

template <typename Value>
void add_errors(Json& json, std::string_view prefix, const Value& value) {
  for (const Metric metric : kMetrics)
    json[fmt::format("{}{}", prefix, kErrorNames[metric])] = figure(value(metric));
}

Json tally_json(const Tally& tally) {
  Json json = {{"results", tally.finite}};
  add_errors(json, "max_",
             [&](Metric metric) { return tally.finite > 0 ? tally.most[metric] : NAN; });
  add_errors(json, "mean_", [&](Metric metric) { return tally.mean(metric); });
  return json;
}

Json witness_json(const Measurement& result, const std::optional<Witness>& witness) {
  if (!witness) return nullptr;
  Json json = {{"inputs", Json::object()},
               {"output", result.target->model.graph.outputs[witness->output].name},
               {"element", witness->element},
               {"got", number(witness->got)},
               {"exact", number(witness->exact)},
               {"truth", witness->by_mpfr ? "mpfr" : "float64"}};
  add_errors(json, "", [&](Metric metric) { return witness->errors[metric]; });
  for (const auto& [name, tensor] : witness_inputs(result, *witness)) {
    if (tensor.size() > kMostListedElements) continue;
    for (const double value : tensor.to_doubles()) json["inputs"][name].push_back(number(value));
  }
  return json;
}

Json inputs_json(const MeasuredModel& target) {
  Json inputs = Json::array();
  for (const SubjectInput& input : target.inputs) {
    Json json = {{"name", input.name}, {"shape", input.shape}, {"searched", input.searched()}};
    if (input.searched()) json["range"] = {input.domain.low(), input.domain.high()};
    inputs.push_back(std::move(json));
  }
  return inputs;
}

Json attributes_json(const MeasuredModel& target) {
  Json json = Json::object();
  const std::vector<Node>& nodes = target.model.graph.nodes;
  if (!target.is_operator || nodes.empty()) return json;
  // In 8 bits, a Cast of each input comes first.
  const size_t own = is_measured_f8(target.dtype) ? target.inputs.size() : 0;
  for (const auto& [name, attribute] : nodes[std::min(own, nodes.size() - 1)].attributes) {
    const auto add = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, float>) {
        json[name] = number(std::strtod(fmt::to_string(value).c_str(), nullptr));
      } else if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, std::string> ||
                           std::is_same_v<T, std::vector<int64_t>>) {
        json[name] = value;
      }
    };
    if (name != "op" && name != "wrt") std::visit(add, attribute);
  }
  for (const auto& [name, value] : target.model.graph.initializers) {
    for (const double element : value.to_doubles()) json[name].push_back(number(element));
  }
  return json;
}

Json bins_json(const Measurement& result) {
  Json bins = Json::array();
  for (const ProfileBin& bin : result.findings.profile.bins()) {
    const auto finite = static_cast<double>(bin.count - bin.non_finite);
    bins.push_back({{"low", bin.low},
                    {"high", bin.high},
                    {"count", bin.count},
                    {"non_finite", bin.non_finite},
                    {"max_ulp", figure(finite > 0 ? bin.most : NAN)},
                    {"mean_ulp", figure(bin.sum / finite)}});
  }
  return bins;
}

Json key_json(const Measurement& result) {
  return {{"op", result.target->name},
          {"backward", result.target->backward},
          {"dtype", name_of(result.target->dtype)},
          {"backend", to_string(result.asked)}};
}

// All that is a single number or word.
Json summary_json(const Measurement& result) {
  const Findings& found = result.findings;
  Json json = key_json(result);
  json.update({{"product", result.product},
               {"version", result.version},
               {"strategy", kStrategyNames[static_cast<size_t>(result.method.strategy)]},
               {"metric", kMetricNames[result.method.main_metric()]},
               {"seed", result.method.seed},
               {"verdict", result.verdict == Verdict::ok ? "measured" : name_of(result.verdict)},
               {"evaluations", found.evaluations},
               {"complete", result.complete},
               {"batch", result.batch},
               {"seconds", result.seconds}});
  add_errors(json, "max_", [&](Metric metric) { return result.most(metric); });
  add_errors(json, "mean_", [&](Metric metric) { return found.blind.mean(metric); });
  json.update({{"correctly_rounded", figure(found.blind.correct_share())},
               {"measured", found.all.finite + found.all.non_finite},
               {"non_finite", found.all.non_finite},
               {"skipped", found.skipped},
               {"undecided", found.undecided}});
  add_errors(json["finite"], "max_", [&](Metric metric) { return result.most_finite(metric); });
  json["input_rounding"] = tally_json(found.input_rounding);
  json["total"] = tally_json(found.total);
  json["mpfr"] = {{"checked", found.mpfr_checked}, {"corrected", found.mpfr_corrected}};
  json["message"] = result.message;
  json["path"] = result.saved.empty() ? Json() : Json(result.saved);
  return json;
}

Json result_json(const Measurement& result) {
  Json json = summary_json(result);
  json["finite"]["worst"] = witness_json(result, result.worst_finite());
  Json profile = {{"input", nullptr}};
  if (!result.findings.profile_axis.empty()) profile["input"] = result.findings.profile_axis;
  const Json bins = bins_json(result);
  for (const char* column : {"low", "high", "count", "non_finite", "max_ulp", "mean_ulp"}) {
    profile[column] = Json::array();
    for (const Json& bin : bins) profile[column].push_back(bin[column]);
  }
  json.update({{"hint", result.hint},
               {"notes", result.notes},
               {"attributes", attributes_json(*result.target)},
               {"inputs", inputs_json(*result.target)},
               {"worst", witness_json(result, result.worst())},
               {"profile", profile}});
  return json;
}

std::string field_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_null() ? "" : value.dump();
}

// The rows have the same keys. Those of an inner object get its key before them.
std::string csv_of(const Json& rows) {
  std::string text;
  for (const Json& row : rows) {
    std::vector<std::string> names, fields;
    const Json flat = row.flatten();
    for (const auto& [path, value] : flat.items()) {
      std::ranges::replace(names.emplace_back(path.substr(1)), '/', '_');
      fields.push_back(field_text(value));
    }
    if (text.empty()) text = csv_line(names);
    text += csv_line(fields);
  }
  return text;
}

Json nodes_json(const MixedPrecision& result) {
  Json nodes = Json::array();
  for (const NodeLoss& loss : result.nodes) {
    nodes.push_back({{"node", loss.node},
                     {"op", loss.op},
                     {"index", loss.index},
                     {"kept", loss.kept},
                     {"fixed", loss.fixed},
                     {"overflows", loss.overflows},
                     {"reads_overflow", loss.reads_overflow},
                     {"largest", number(loss.largest)},
                     {"own_error", figure(loss.own_error)},
                     {"effect", figure(loss.effect)}});
  }
  return nodes;
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> witness_inputs(const Measurement& result,
                                                           const Witness& witness) {
  const MeasuredModel& target = *result.target;
  const std::vector<Data> own = target.pick(witness.feed, result.batch, witness.candidate);
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (size_t i = 0; i < own.size(); ++i) {
    Tensor tensor = own[i].tensor;
    // Of a given tensor, only one element takes part in a pointwise result.
    if (target.one_function && tensor.size() == witness.results)
      tensor = tensor.view(witness.element, {1});
    if (target.inputs[i].searched() || target.one_function)
      inputs.emplace_back(target.inputs[i].name, tensor);
  }
  return inputs;
}

std::string precision_json(const PrecisionReport& report) {
  Json json = {{"ulpine", report.environment.ulpine},
               {"processor", report.environment.processor},
               {"results", Json::array()}};
  for (const Measurement& result : report.results) json["results"].push_back(result_json(result));
  return document("precision", json);
}

std::string precision_csv(Measurements results) {
  Json rows = Json::array();
  for (const Measurement& result : results) {
    Json row = summary_json(result);
    const Json worst = witness_json(result, result.worst());
    row["worst_input"] =
        worst.is_null() ? "" : worst["inputs"].dump(-1, ' ', false, Json::error_handler_t::replace);
    for (const char* key : {"got", "exact"})
      row["worst"][key] = worst.is_null() ? Json() : worst[key];
    rows.push_back(std::move(row));
  }
  return csv_of(rows);
}

std::string profile_csv(Measurements results) {
  Json rows = Json::array();
  for (const Measurement& result : results) {
    for (const Json& bin : bins_json(result)) {
      Json row = key_json(result);
      row["input"] = result.findings.profile_axis;
      row.update(bin);
      rows.push_back(std::move(row));
    }
  }
  return csv_of(rows);
}

std::string mixed_json(const MixedReport& report) {
  const MixedPrecision& result = report.result;
  Json json = {{"model", report.model},
               {"dtype", narrow_form(result)},
               {"max_error", result.limit.amount},
               {"relative", result.limit.relative},
               {"samples", result.samples},
               {"met", result.met()},
               {"error", number(result.error)},
               {"narrow_error", number(result.narrow_error)},
               {"held_out_error", figure(result.held_out_error.value_or(NAN))},
               {"overflows", Json::array()},
               {"keep_f32", Json::array()},
               {"path", report.saved.empty() ? Json() : Json(report.saved)},
               {"seconds", report.seconds},
               {"backends", Json::array()},
               {"nodes", nodes_json(result)}};
  if (!report.quantised.empty()) json["quantised"] = report.quantised;
  for (const NodeLoss& loss : result.nodes) {
    if (loss.overflows) json["overflows"].push_back(loss.node);
    if (loss.kept) json["keep_f32"].push_back(loss.node);
  }
  for (const BackendError& run : result.backends) {
    const bool ran = run.verdict == Verdict::ok || run.verdict == Verdict::wrong;
    json["backends"].push_back({{"backend", run.backend},
                                {"product", run.product},
                                {"version", run.version},
                                {"verdict", name_of(run.verdict)},
                                {"error", figure(ran ? run.error : NAN)},
                                {"message", run.message},
                                {"note", run.note}});
  }
  return document("precision", json);
}

std::string mixed_csv(const MixedReport& report) { return csv_of(nodes_json(report.result)); }

}  // namespace ulpine
