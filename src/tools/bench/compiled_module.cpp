#include "tools/bench/compiled_module.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "tensor/literal.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
constexpr size_t kNowhere = std::string_view::npos;

// "?x3xf32"
std::optional<Type> parse_type(std::string_view text) {
  Type type{.shape = std::vector<Dim>()};
  for (size_t cross = 0; (cross = text.find('x')) != kNowhere; text.remove_prefix(cross + 1)) {
    const std::optional<Shape> size = parse_shape(text.substr(0, cross));
    type.shape->push_back({size && size->size() == 1 ? size->front() : -1});
  }
  const std::optional<DType> dtype = dtype_from_name(text);
  if (!dtype) return {};
  type.dtype = *dtype;
  return type;
}

// "%input0: tensor<2xf32>, %input1: tensor<i1>"
std::optional<std::vector<ValueInfo>> parse_values(std::string_view text) {
  constexpr std::string_view kTensor = ": tensor<";
  std::vector<ValueInfo> values;
  for (size_t start = 0; (start = text.find('%')) != kNowhere;) {
    text.remove_prefix(start + 1);
    const size_t colon = text.find(':');
    if (colon == kNowhere || !text.substr(colon).starts_with(kTensor)) return {};
    const std::string_view rest = text.substr(colon + kTensor.size());
    const std::optional<Type> type = parse_type(rest.substr(0, rest.find('>')));
    if (!type) return {};
    values.push_back({std::string(text.substr(0, colon)), *type});
  }
  return values;
}

}  // namespace

std::optional<fs::path> find_module(const fs::path& file_or_folder) {
  std::error_code unreadable;
  if (!fs::is_directory(file_or_folder, unreadable)) {
    return extension_of(file_or_folder) == ".vmfb" ? std::optional(file_or_folder) : std::nullopt;
  }
  std::vector<fs::path> modules;
  for (const fs::directory_entry& entry : fs::directory_iterator(file_or_folder, unreadable)) {
    if (extension_of(entry.path()).starts_with(".onnx")) return {};
    if (extension_of(entry.path()) == ".vmfb") modules.push_back(entry.path());
  }
  if (modules.size() > 1) refuse("{} holds several .vmfb files", file_or_folder.string());
  return modules.empty() ? std::nullopt : std::optional(modules.front());
}

// The compiler stores "sync func @NAME(INPUTS) -> (OUTPUTS)" as text, for each exported function.
std::optional<Graph> declared_signature(std::string_view module, std::string_view function) {
  constexpr std::string_view kStart = "sync func @";
  constexpr std::string_view kArrow = ") -> (";
  std::map<std::string_view, std::string_view> declarations;
  for (size_t at = 0; (at = module.find(kStart)) != kNowhere;) {
    module.remove_prefix(at + kStart.size());
    const std::string_view text = module.substr(0, module.find('\0'));
    declarations.emplace(text.substr(0, text.find('(')), text);
    module.remove_prefix(text.size());
  }
  const auto found = function.empty() && declarations.size() == 1
                         ? declarations.begin()
                         : declarations.find(function.empty() ? "main" : function);
  const size_t arrow = found == declarations.end() ? kNowhere : found->second.find(kArrow);
  if (arrow == kNowhere) return {};
  auto inputs = parse_values(found->second.substr(0, arrow));
  auto outputs = parse_values(found->second.substr(arrow));
  if (!inputs || !outputs) return {};
  return Graph{.inputs = std::move(*inputs), .outputs = std::move(*outputs)};
}

}  // namespace ulpine
