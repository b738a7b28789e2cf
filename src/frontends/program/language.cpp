#include "frontends/program/language.h"

#include <algorithm>
#include <fstream>

#include "base/files.h"
#include "base/text.h"

namespace ulpine {
namespace {

// Far enough for a file's imports, or for the mark of a saved model.
constexpr size_t kHeadBytes = size_t{1} << 16;

// Empty if it cannot be read, which whoever loads it then says.
std::string head_of(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  std::string head(kHeadBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  head.resize(file.read(head.data(), std::ssize(head)).gcount());
  return head;
}

bool is_sample(const std::filesystem::path& folder) {
  std::error_code ignored;
  const auto holds = [&](const char* name) { return exists(folder / name, ignored); };
  // One that was split keeps some of these files beside the folders of its parts.
  return (holds("graph_net.json") || holds("weight_meta.py")) &&
         (holds("model.py") || !holds("subgraph_0"));
}

bool is_stablehlo(const std::filesystem::path& path) {
  return extension_of(path) == ".mlir" || extension_of(path) == ".mlirbc";
}

bool is_saved_by_paddle(const std::filesystem::path& path) {
  return extension_of(path) == ".pdmodel" ||
         (extension_of(path) == ".json" &&
          head_of(path).find(R"("magic":"pir")") != std::string::npos);
}

bool imports(std::string_view source, std::string_view package) {
  return std::ranges::any_of(split_on(source, '\n'), [&](std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with("import ") && !line.starts_with("from ")) return false;
    if (line.starts_with("from ")) line = line.substr(0, line.find(" import"));
    for (const std::string_view word : split_on(line, ' ')) {
      if (word.substr(0, word.find_first_of(".,;\r")) == package) return true;
    }
    return false;
  });
}

}  // namespace

bool is_program_file(const std::filesystem::path& path) {
  std::error_code missing;
  if (is_directory(path, missing)) return is_sample(path);
  return extension_of(path) == ".py" || extension_of(path) == ".pt2" || takes_inputs(path);
}

bool takes_inputs(const std::filesystem::path& program) {
  return !is_sample(program) && (is_stablehlo(program) || is_saved_by_paddle(program));
}

const Language& language_of(const std::filesystem::path& program, std::string_view backend) {
  if (takes_inputs(program)) return is_stablehlo(program) ? kJax : kPaddle;
  const bool sample = is_sample(program);
  if (!sample && extension_of(program) != ".py") return kPyTorch;
  if (sample && head_of(program / "graph_net.json").find("\"paddle\"") != std::string::npos)
    return kPaddle;
  const std::string source = head_of(sample ? program / "model.py" : program);
  const Language* first = nullptr;
  for (const Language* language : {&kPyTorch, &kJax, &kPaddle, &kTvmScript}) {
    if (!imports(source, language->package)) continue;
    if (!backend.empty() && language->runs_on(backend)) return *language;
    if (first == nullptr) first = language;
  }
  return first != nullptr ? *first : kPyTorch;
}

std::vector<std::string> find_samples(const std::filesystem::path& folder) {
  if (is_sample(folder)) return {folder};
  std::vector<std::string> samples;
  std::error_code unreadable;
  for (std::filesystem::recursive_directory_iterator entry(
           folder, std::filesystem::directory_options::skip_permission_denied, unreadable);
       entry != end(entry); entry.increment(unreadable)) {
    if (is_sample(entry->path())) samples.push_back(entry->path());
  }
  std::ranges::sort(samples);
  return samples;
}

}  // namespace ulpine
