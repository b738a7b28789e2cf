#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/foreign_files.h"
#include "base/text.h"
#include "base/text_encoding.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/old_opsets.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/proto/text_forms.h"
#include "frontends/onnx/proto/wire.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/limits.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// ONNX Runtime assumes these, so its tools may leave them out.
bool import_missing_domains(const Graph& graph, Opsets& opsets) {
  bool added = false;
  visit_nodes(graph, [&](const Node& node) {
    if (!node.domain.empty()) added |= opsets.emplace(node.domain, 1).second;
  });
  return added;
}

Model import_model(onnx::ModelProto& proto, Source& source) {
  constexpr int64_t kFirstWithOpsets = 3;
  if (!proto.has_graph()) refuse("it is not an ONNX model: it has no graph");
  Model model{.opsets = import_opsets(proto.opset_import())};
  if (proto.ir_version() > 0) model.ir_version = proto.ir_version();
  source.repaired |= proto.ir_version() < kFirstWithOpsets;
  if (model.ir_version < kFirstWithOpsets) model.opsets.emplace("", 1);
  if (model.opsets.empty()) refuse("it imports no opset, or it is cut short");
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end()) {
    if (opset->second < 1) refuse("opset {} does not exist", opset->second);
    if (opset->second > kNewestOpset) {
      throw Unsupported(fmt::format("opset {} is newer than {}", opset->second, kNewestOpset));
    }
  }
  model.functions = import_functions(proto, source);
  model.graph = import_graph(proto.graph(), source, nullptr, &model.overridable);
  source.repaired |= import_missing_domains(model.graph, model.opsets);
  source.repaired |= validate_model(model);
  return model;
}

Model finish(onnx::ModelProto& proto, Source& source) {
  Model model = import_model(proto, source);
  if (const auto opset = model.opsets.find("");
      opset != model.opsets.end() && opset->second < kOldestOpset) {
    convert_old_opset(model);
    source.repaired = true;
  }
  return model;
}

Model from_binary(Source& source) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(without_weights(source.file.view()))) {
    refuse("it is not an ONNX model, or it is damaged");
  }
  return finish(proto, source);
}

Model from_text(std::string_view bytes, Source& source) {
  const auto binary = std::make_shared<std::string>(serialise_text(decode_text(bytes)));
  source.file = {{binary, reinterpret_cast<std::byte*>(binary->data())}, binary->size()};
  return from_binary(source);
}

bool is_text(const fs::path& path, std::string_view bytes) {
  constexpr std::array kOfTexts = {".onnxtxt",  ".onnxtext", ".txtpb", ".textproto",
                                   ".prototxt", ".pbtxt",    ".json",  ".onnxjson"};
  const std::string_view head = trim(bytes.substr(0, 256));
  return std::ranges::count(kOfTexts, extension_of(path)) > 0 || has_byte_order_mark(head) ||
         (extension_of(path) != ".onnx" && head.find('<') != std::string::npos) ||
         head.starts_with('<') || head.starts_with('{') || head.starts_with("ir_version");
}

}  // namespace

SubjectPtr load_subject(const fs::path& path) {
  constexpr size_t kLargestForProtobuf = (size_t{1} << 31) - 1;
  const MappedFile file = map_file(path);
  return naming(path.string(), [&] {
    if (file.size == 0) refuse("it is empty");
    if (file.view().starts_with("version https://git-lfs")) {
      throw InputError("it is a Git LFS pointer, not the model", "fetch it with: git lfs pull");
    }
    Source source{.file = file, .path = path};
    // Writers put the IR version first, and its tag is no character of a text.
    if (!file.view().starts_with('\x08')) {
      refuse_foreign_model(path, file.view());
      if (is_text(path, file.view())) return onnx_subject(from_text(file.view(), source));
    }
    Model model = from_binary(source);
    const bool loads_as_it_is = !source.repaired && file.mapped && file.size <= kLargestForProtobuf;
    return onnx_subject(std::move(model), loads_as_it_is ? fs::absolute(path) : fs::path(),
                        !source.external.empty());
  });
}

Model load_model(const fs::path& path) { return load_subject(path)->model(); }

Model parse_model(std::string_view text, std::string_view origin) {
  Source source;
  return naming(origin, [&] { return from_text(text, source); });
}

}  // namespace ulpine
