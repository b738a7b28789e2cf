#include "tools/campaign/feedback.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/proto/wire.h"
#include "ir/subgraphs.h"
#include "tools/campaign/store/digest.h"

namespace ulpine {
namespace {

constexpr std::string_view kLoweredTir = "lowered.py";

bool is_letter(unsigned char c) { return std::isalpha(c) != 0; }

void add_rewrites(const Model& model, std::string_view optimised, std::set<uint64_t>& features) {
  std::map<std::string_view, int> change = {{"", 1}};
  visit_nodes(model.graph, [&](const Node& node) { --change[node.op]; });
  try {
    for (const std::string_view op : operators_in(optimised)) ++change[op];
  } catch (const InputError&) {
    return;  // a backend's damaged IR says nothing of the test
  }
  for (const auto& [gone, fewer] : change) {
    for (const auto& [come, more] : change) {
      if (fewer < 0 && more > 0) features.insert(digest(come, digest(gone)));
    }
  }
}

// Words with digits are mostly names and addresses.
void add_words(const IrFile& file, std::set<uint64_t>& features) {
  const std::string_view text = file.content;
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0; };
  std::string_view before = file.name;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = std::find_if(at, text.end(), in_word);
    at = std::find_if_not(start, text.end(), in_word);
    const std::string_view word(start, at);
    if (word.size() > 2 && std::ranges::all_of(word, is_letter)) {
      features.insert(digest(word, digest(before)));
      if (file.name == kLoweredTir) before = word;
    }
  }
}

}  // namespace

std::vector<uint64_t> features_of(const Model& model, std::span<const IrFile> ir) {
  std::set<uint64_t> features;
  if (const auto tir = std::ranges::find(ir, kLoweredTir, &IrFile::name); tir != ir.end()) {
    add_words(*tir, features);
  } else if (!ir.empty() && ir.back().name.ends_with(".onnx")) {
    add_rewrites(model, ir.back().content, features);
  } else if (!ir.empty()) {
    add_words(ir.back(), features);
  }
  return {features.begin(), features.end()};
}

BackendSpec with_coverage(BackendSpec spec) {
  spec.options["coverage"] = {"on"};
  return spec;
}

std::vector<PartCoverage> coverage_in(std::span<const IrFile> ir) {
  std::vector<PartCoverage> parts;
  if (ir.empty() || ir.back().name != "coverage.txt") return parts;
  for (const std::string_view line : split_on(ir.back().content, '\n')) {
    const std::vector<std::string_view> fields = split_on(line, '\t');
    if (fields.size() < 2) continue;
    PartCoverage part{std::string(fields[0]), to_number<int64_t>(fields[1]).value_or(0)};
    for (const std::string& word : split_list(fields.size() > 2 ? fields[2] : "", " ")) {
      if (const auto place = to_number<int64_t>(word)) part.reached.push_back(*place);
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace ulpine
