#include "judge/lineage.h"

#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/random.h"
#include "frontends/onnx/annotations.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/onnx_subject.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kLineageFormat = 1;

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::string record_text(const Mutation& mutation) {
  Json json = {{"id", mutation.id}, {"kind", mutation.kind}, {"node", mutation.node}};
  if (!mutation.value.empty()) {
    json["operand"] = mutation.operand;
    json["value"] = mutation.value;
  }
  for (const auto& [key, setting] : mutation.settings) {
    json["settings"][key] = std::visit([](const auto& value) { return Json(value); }, setting);
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Mutation::Setting setting_in(const Json& json) {
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  return json.get<std::vector<int64_t>>();
}

Mutation record_in(const Json& json) {
  Mutation mutation{.id = json.at("id").get<int64_t>(),
                    .kind = json.at("kind").get<std::string>(),
                    .node = json.at("node").get<std::string>(),
                    .operand = json.value("operand", int64_t{0}),
                    .value = json.value("value", "")};
  if (!json.contains("settings")) return mutation;
  for (const auto& [key, value] : json["settings"].items()) {
    mutation.settings[key] = setting_in(value);
  }
  return mutation;
}

uint64_t fingerprint_in(const Json& json, const char* key) {
  const auto text = json.at(key).get<std::string>();
  uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value, 16);
  if (error != std::errc() || rest != end) refuse("\"{}\" must be 16 hexadecimal digits", key);
  return value;
}

struct Records {
  Lineage lineage;
  uint64_t seed = 0;
};

Records parse_records(std::string_view text) {
  require_json_depth(text, 32);
  try {
    const Json json = Json::parse(text);
    if (const Json& format = json.at("format"); format != kLineageFormat) {
      refuse("it has format {}, and this ulpine reads format {}", format.dump(), kLineageFormat);
    }
    Records records{{.mutant = fingerprint_in(json, "mutant"),
                     .conditions = fingerprint_in(json, "conditions")},
                    fingerprint_in(json, "seed")};
    std::vector<Mutation>& mutations = records.lineage.mutations;
    for (const Json& record : json.at("mutations")) {
      const int64_t last = mutations.empty() ? 0 : mutations.back().id;
      if (mutations.emplace_back(record_in(record)).id <= last) refuse("its ids must rise from 1");
    }
    return records;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    refuse("{}", what.substr(what.find("] ") + 2));
  }
}

}  // namespace

uint64_t conditions_of(std::span<const Data> inputs, const Leeway& leeway) {
  return mix(mix(fingerprint(inputs), static_cast<uint64_t>(leeway.precision)),
             leeway.narrow_accumulators ? 1 : 0);
}

bool is_mutant(const Case& test_case) {
  return test_case.lineage && test_case.lineage->mutant == fingerprint(test_case.subject->model());
}

void write_records(const Lineage& lineage, const fs::path& file) {
  std::string lines;
  for (const Mutation& mutation : lineage.mutations) {
    lines += fmt::format("{}\n    {}", lines.empty() ? "" : ",", record_text(mutation));
  }
  write_file(file, fmt::format("{{\n  \"format\": {},\n  \"seed\": \"{:016x}\",\n"
                               "  \"conditions\": \"{:016x}\",\n  \"mutant\": \"{:016x}\",\n"
                               "  \"mutations\": [{}\n  ]\n}}\n",
                               kLineageFormat, fingerprint(lineage.seed->model()),
                               lineage.conditions, lineage.mutant, lines));
}

std::shared_ptr<Lineage> read_records(const fs::path& file, const fs::path& seed) {
  if (!is_there(file) || !is_there(seed)) return nullptr;
  const std::string text = read_text(file);
  Records records = naming(file.string(), [&] { return parse_records(text); });
  const SubjectPtr loaded = load_subject(seed);
  if (fingerprint(loaded->model()) != records.seed) return nullptr;
  // The folder may be refilled while this is in use.
  records.lineage.seed = loaded->changed_to(loaded->model());
  return std::make_shared<Lineage>(std::move(records.lineage));
}

void save_lineage(const Lineage& lineage, const fs::path& folder, const Subject* mutant) {
  make_directories(folder);
  const std::vector<ValueInfo> annotations = annotations_of(lineage.seed->model());
  SharedWeights weights(folder / kSeedWeights);
  weights.save(lineage.seed->model(), annotations, folder / "seed.onnx");
  weights.seal();
  if (mutant != nullptr)
    weights.save(mutant->model(), annotations, folder.parent_path() / mutant->file_name());
  if (lineage.rewritten)
    weights.save(lineage.rewritten->model(), annotations, folder / "rewritten.onnx");
  weights.commit();
  write_records(lineage, folder / "mutations.json");
}

std::shared_ptr<const Lineage> load_lineage(const fs::path& folder) {
  const auto lineage = read_records(folder / "mutations.json", folder / "seed.onnx");
  if (lineage && is_there(folder / "rewritten.onnx")) {
    lineage->rewritten = load_subject(folder / "rewritten.onnx");
  }
  return lineage;
}

}  // namespace ulpine
