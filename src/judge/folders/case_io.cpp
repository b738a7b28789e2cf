#include "judge/folders/case_io.h"

#include <cstdlib>

#include "backend/platform_names.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/value_io.h"
#include "judge/folders/anonymous.h"
#include "judge/lineage.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr std::string_view kManifest = "ulpine.json";
constexpr std::string_view kLineageFolder = "lineage";

Json manifest_of(const Case& test_case) {
  const Judging& judging = test_case.judging;
  Json manifest = {{"format", kFormat},
                   {"backends", Json::array()},
                   {"samples", Json::array()},
                   {"seed", judging.seed},
                   {"precision", name_of(judging.leeway.precision)},
                   {"narrow_accumulators", judging.leeway.narrow_accumulators},
                   {"max_undecided", judging.max_undecided},
                   {"expected", test_case.samples.front().expected.has_value()}};
  for (const BackendSpec& backend : test_case.backends) {
    manifest["backends"].push_back(to_string(spec_to_store(backend)));
  }
  for (const Sample& sample : test_case.samples) manifest["samples"].push_back(sample.number);
  if (judging.inside == LookInside::always) manifest["inside"] = name_of(judging.inside);
  if (judging.platform) manifest["platform"] = name_of(*judging.platform);
  if (judging.leeway.is_strict()) manifest["strict"] = true;
  if (judging.against) manifest["against"] = to_string(spec_to_store(*judging.against));
  if (judging.tolerance && judging.tolerance->level) {
    manifest["tolerance"] = *judging.tolerance->level;
  } else if (judging.tolerance) {
    manifest["atol"] = judging.tolerance->atol;
    manifest["rtol"] = judging.tolerance->rtol;
  }
  return manifest;
}

Json parse_manifest(std::string_view text) {
  require_json_depth(text, 32);
  Json manifest = Json::parse(text);
  if (const Json& format = manifest.at("format"); format != kFormat) {
    refuse("it has format {}, and this ulpine reads format {}", format.dump(), kFormat);
  }
  return manifest;
}

template <typename Number>
Number not_negative(const Json& value, std::string_view key) {
  if (!value.is_number() || value.get<double>() < 0) refuse("\"{}\" must be 0 or more", key);
  return value.get<Number>();
}

Judging judging_in(const Json& manifest) {
  Judging judging;
  const auto read = [&]<typename Number>(const char* key, Number& number) {
    if (manifest.contains(key)) number = not_negative<Number>(manifest[key], key);
  };
  read("seed", judging.seed);
  read("max_undecided", judging.max_undecided);
  judging.leeway.precision = parse_precision(manifest.value("precision", "declared"));
  judging.leeway.narrow_accumulators = manifest.value("narrow_accumulators", false);
  if (manifest.value("strict", false)) judging.leeway.methods = 0;
  if (manifest.contains("platform"))
    judging.platform = parse_platform(manifest.value("platform", ""));
  judging.inside = parse_look_inside(manifest.value("inside", "auto"));
  if (manifest.contains("against"))
    judging.against = parse_stored_spec(manifest.value("against", ""));
  if (manifest.contains("atol") || manifest.contains("rtol")) {
    read("atol", judging.tolerance.emplace().atol);
    read("rtol", judging.tolerance->rtol);
  }
  if (manifest.contains("tolerance")) {
    const Json& level = manifest["tolerance"];
    if (!level.is_number_integer() || level < Tolerance::kLowestLevel ||
        level > Tolerance::kHighestLevel) {
      refuse("\"tolerance\" must be from {} to {}", Tolerance::kLowestLevel,
             Tolerance::kHighestLevel);
    }
    judging.tolerance = Tolerance{.level = level.get<int>()};
  }
  return judging;
}

// Unlike stored outputs, these may have the wrong type or shape: that can be the finding.
void read_got(Case& test_case, const fs::path& folder) {
  const std::vector<ValueInfo>& outputs = test_case.subject->graph().outputs;
  for (size_t i = 0; i < test_case.samples.size(); ++i) {
    const auto files = numbered_files(data_set_path(folder, i, test_case.samples.size()), "got");
    if (files.size() != outputs.size()) {
      refuse("it names no backend, so it needs a got_N file for each of {} outputs",
             outputs.size());
    }
    std::vector<Data>& got = test_case.samples[i].got.emplace();
    for (size_t k = 0; k < files.size(); ++k) got.push_back(read_value(files[k], outputs[k].type));
  }
}

void read_earlier_runs(Case& test_case, const fs::path& folder) {
  const std::vector<ValueInfo>& inputs = test_case.subject->graph().inputs;
  for (size_t i = 0; i < test_case.samples.size(); ++i) {
    std::vector<std::vector<Data>>& runs = test_case.samples[i].earlier;
    const fs::path set = data_set_path(folder, i, test_case.samples.size());
    for (std::error_code missing; fs::exists(earlier_path(set, runs.size()), missing);) {
      const fs::path run = earlier_path(set, runs.size());
      const std::vector<fs::path> files = numbered_files(run, "input");
      if (files.size() != inputs.size()) {
        refuse("the model has {} inputs, but {} holds {}", inputs.size(), run.string(),
               files.size());
      }
      std::vector<Data>& values = runs.emplace_back();
      for (size_t k = 0; k < files.size(); ++k)
        values.push_back(read_value(files[k], inputs[k].type));
    }
  }
}

void apply_manifest(const Json& manifest, const fs::path& folder, Case& test_case) {
  test_case.judging = judging_in(manifest);
  for (const Json& backend : manifest.at("backends")) {
    test_case.backends.push_back(parse_stored_spec(backend.get<std::string>()));
  }
  const Json& numbers = manifest.at("samples");
  for (size_t i = 0; i < std::min(numbers.size(), test_case.samples.size()); ++i) {
    test_case.samples[i].number = not_negative<int64_t>(numbers.at(i), "samples");
  }
  read_earlier_runs(test_case, folder);
  if (test_case.backends.empty()) read_got(test_case, folder);
  if (manifest.value("expected", false)) expect_stored_outputs(test_case, folder);
}

void require_trust(const Case& test_case, const fs::path& folder, const Trust& trust) {
  const char* own = std::getenv(kTrustedCaseVariable);
  if (std::error_code missing; own != nullptr && fs::equivalent(own, folder, missing)) return;
  for (const BackendSpec& backend : test_case.backends) trust.require(backend);
  if (!test_case.judging.against) return;
  naming("against", [&] { trust.require(*test_case.judging.against); });
}

void link_seed_weights(const fs::path& folder, std::span<const fs::path> siblings) {
  const fs::path own = folder / kLineageFolder / kSeedWeights;
  const fs::path link = fs::path(own) += ".link";
  for (const fs::path& sibling : siblings) {
    const fs::path theirs = sibling / kLineageFolder / kSeedWeights;
    std::error_code error;
    if (!fs::exists(theirs, error) || map_file(own).view() != map_file(theirs).view()) continue;
    fs::create_hard_link(theirs, link, error);
    if (!error) return fs::rename(link, own, error);
  }
}

}  // namespace

fs::path data_set_path(const fs::path& folder, size_t index, size_t count) {
  return count == 1 ? folder : folder / fmt::format("test_data_set_{}", index);
}

fs::path earlier_path(const fs::path& data_set, size_t run) {
  return data_set / fmt::format("earlier_run_{}", run);
}

void save_case(const Case& test_case, const fs::path& folder,
               const std::vector<fs::path>* siblings) {
  constexpr size_t kLargestCopied = size_t{1} << 20;
  const Case shown = anonymous(test_case);
  const Graph& graph = shown.subject->graph();
  make_directories(folder);
  const bool mutant = is_mutant(shown);
  const bool shares = mutant && siblings != nullptr && !shown.lineage->seed->bytes(kLargestCopied);
  if (!shares) shown.subject->save(folder / shown.subject->file_name());
  for (size_t i = 0; i < test_case.samples.size(); ++i) {
    const Sample& sample = test_case.samples[i];
    const fs::path set = data_set_path(folder, i, test_case.samples.size());
    make_directories(set);
    write_values(set, "input", inputs_of(test_case, sample), graph.inputs);
    for (size_t run = 0; run < sample.earlier.size(); ++run)
      write_values(earlier_path(set, run), "input", sample.earlier[run], graph.inputs);
    if (sample.expected) write_values(set, "output", *sample.expected, graph.outputs);
    if (test_case.backends.empty()) write_values(set, "got", *sample.got, graph.outputs);
  }
  if (mutant)
    save_lineage(*shown.lineage, folder / kLineageFolder, shares ? shown.subject.get() : nullptr);
  if (shares) link_seed_weights(folder, *siblings);
  write_file(folder / kManifest,
             manifest_of(test_case).dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

bool is_saved_case(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kManifest, unreadable);
}

Case load_case(const fs::path& folder, const InputOptions& inputs, const Trust& trust,
               const std::function<void(Case&)>& choose_specs) {
  const fs::path path = folder / kManifest;
  const std::string text = read_text(path);
  Case test_case = load_plain_case(folder, inputs);
  try {
    apply_manifest(parse_manifest(text), folder, test_case);
    if (choose_specs) choose_specs(test_case);
    require_trust(test_case, folder, trust);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    refuse("{}: {}", path.string(), what.substr(what.find("] ") + 2));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()), error.hint());
  }
  test_case.lineage = load_lineage(folder / kLineageFolder);
  if (!is_mutant(test_case)) test_case.lineage.reset();
  return test_case;
}

Case load_plain_case(const fs::path& source, const InputOptions& inputs) {
  Case test_case{load_subject(model_file(source))};
  for (GivenInputs& given : bind_inputs(test_case.subject, source, inputs)) {
    test_case.samples.push_back({std::ssize(test_case.samples), std::move(given)});
  }
  return test_case;
}

void expect_stored_outputs(Case& test_case, const fs::path& folder) {
  const std::vector<fs::path> sets = data_sets(folder);
  if (sets.empty()) {
    throw InputError(fmt::format("{} has no stored outputs", folder.string()),
                     "--expected needs a folder with output_N.npy, or with test_data_set_N");
  }
  if (sets.size() != test_case.samples.size()) {
    refuse("{} stores outputs for {} sets of inputs, but there are {}", folder.string(),
           sets.size(), test_case.samples.size());
  }
  for (size_t i = 0; i < sets.size(); ++i) {
    test_case.samples[i].expected = read_stored_outputs(sets[i], test_case.subject->model());
  }
}

}  // namespace ulpine
