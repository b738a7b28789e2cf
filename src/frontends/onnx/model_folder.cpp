#include "frontends/onnx/model_folder.h"

#include <charconv>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "frontends/onnx/value_io.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) refuse("cannot read {}: {}", folder.string(), error.message());
  return {fs::begin(listing), fs::end(listing)};
}

// Those named PREFIX_N, without their extension, in the order of N.
std::vector<fs::path> numbered(const std::vector<fs::path>& paths, std::string_view prefix) {
  const std::string start = fmt::format("{}_", prefix);
  std::map<size_t, fs::path> by_number;
  for (const fs::path& path : paths) {
    const std::string stem = lowercase(path.stem().string());
    if (!stem.starts_with(start)) continue;
    size_t number = 0;
    const char* end = stem.data() + stem.size();
    const auto [rest, error] = std::from_chars(stem.data() + start.size(), end, number);
    if (error != std::errc() || rest != end) continue;
    if (const auto [other, is_new] = by_number.emplace(number, path); !is_new) {
      refuse("{} and {} have the same number", other->second.string(), path.string());
    }
  }
  std::vector<fs::path> ordered;
  for (const auto& [number, path] : by_number) {
    if (number != ordered.size()) {
      refuse("{} is there, but {}{} is missing", path.string(), start, ordered.size());
    }
    ordered.push_back(path);
  }
  return ordered;
}

}  // namespace

fs::path model_file(const fs::path& file_or_folder) {
  if (!is_folder(file_or_folder)) return file_or_folder;
  const std::vector<fs::path> paths = entries(file_or_folder);
  for (const std::string_view name : {"model.onnx", "model.onnxtxt"}) {
    for (const fs::path& path : paths) {
      if (lowercase(path.filename().string()) == name) return path;
    }
  }
  // ONNX's model zoo names the file after the model.
  std::vector<fs::path> models = paths;
  std::erase_if(models, [](const fs::path& path) { return extension_of(path) != ".onnx"; });
  if (models.size() == 1) return models.front();
  throw InputError(fmt::format("the folder {} holds no model.onnx", file_or_folder.string()),
                   "name the model files, or the folders that hold one each");
}

std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths = entries(folder);
  std::erase_if(paths, [](const fs::path& path) {
    return extension_of(path) != ".npy" && extension_of(path) != ".pb";
  });
  return numbered(paths, prefix);
}

std::vector<fs::path> data_sets(const fs::path& file_or_folder) {
  if (!is_folder(file_or_folder)) return {};
  std::vector<fs::path> paths = entries(file_or_folder);
  std::erase_if(paths, [](const fs::path& path) { return !is_folder(path); });
  std::vector<fs::path> sets = numbered(paths, "test_data_set");
  if (!numbered_files(file_or_folder, "input").empty() ||
      !numbered_files(file_or_folder, "output").empty()) {
    sets.insert(sets.begin(), file_or_folder);
  }
  return sets;
}

std::vector<Data> read_stored_outputs(const fs::path& data_set, const Model& model) {
  std::vector<fs::path> files = numbered_files(data_set, "output");
  const std::vector<ValueInfo>& outputs = model.graph.outputs;
  if (files.size() != outputs.size()) {
    refuse("the model has {} outputs, but {} holds {}", outputs.size(), data_set.string(),
           files.size());
  }
  files = arrange_by_name(files, outputs);
  std::vector<Data> values;
  values.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i) values.push_back(read_value(files[i], outputs[i].type));
  return values;
}

std::vector<fs::path> write_values(const fs::path& folder, std::string_view prefix,
                                   std::span<const Data> values, std::span<const ValueInfo> infos) {
  make_directories(folder);
  std::vector<fs::path> paths;
  paths.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    paths.push_back(write_value(folder, fmt::format("{}_{}", prefix, i), values[i], infos[i]));
  }
  return paths;
}

}  // namespace ulpine
