#include "check/find_models.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

bool is_model_file(const fs::path& path) {
  return extension_of(path) == ".onnx" || extension_of(path) == ".onnxtxt";
}

bool marks_model_folder(const fs::path& path) {
  const std::string stem = lowercase(path.stem().string());
  return stem == "test_data_set_0" || stem == "input_0" || (stem == "model" && is_model_file(path));
}

void collect(const fs::path& folder, std::set<fs::path>& visited,
             std::vector<std::string>& models) {
  std::error_code error;
  if (!visited.insert(fs::weakly_canonical(folder, error)).second) return;  // links may form a loop
  std::set<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.insert(entry.path());
  }
  const bool holds_model = std::ranges::any_of(entries, marks_model_folder) &&
                           std::ranges::any_of(entries, is_model_file);
  // A folder that cannot be read must not pass for an empty one.
  if (holds_model || error) return models.push_back(folder);
  for (const fs::path& entry : entries) {
    const fs::path binary = fs::path(entry).replace_extension(".onnx");
    if (is_folder(entry)) {
      collect(entry, visited, models);
    } else if (is_model_file(entry) && (entry == binary || !entries.contains(binary))) {
      models.push_back(entry);
    }
  }
}

}  // namespace

std::vector<std::string> find_models(std::span<const std::string> arguments) {
  std::vector<std::string> models;
  for (const std::string& argument : arguments) {
    const size_t before = models.size();
    std::set<fs::path> visited;
    if (is_folder(argument)) collect(argument, visited, models);
    if (models.size() == before) models.push_back(argument);
  }
  return models;
}

std::string model_name(const std::string& source) {
  fs::path path = fs::absolute(source.empty() ? "." : source).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return is_folder(path) ? path.filename() : path.stem();
}

}  // namespace ulpine
