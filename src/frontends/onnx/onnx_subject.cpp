#include "frontends/onnx/onnx_subject.h"

#include "base/files.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/proto/wire.h"

namespace ulpine {
namespace {

class OnnxSubject : public Subject {
 public:
  OnnxSubject(Model model, std::filesystem::path file, bool external)
      : Subject(std::move(model), std::move(file)), external_(external) {}

  bool external() const { return external_; }
  SubjectPtr changed_to(Model model) const override {
    return onnx_subject(std::move(model), {}, external_);
  }
  std::string file_name() const override { return "model.onnx"; }
  void save(const std::filesystem::path& path) const override { save_model(model(), path); }
  std::optional<std::string> bytes(size_t most) const override {
    return model_bytes(model(), most);
  }
  std::string text() const override { return model_to_text(model()); }

  std::vector<ValueInfo> declarations() const override {
    std::vector<ValueInfo> all = graph().inputs;
    all.insert(all.end(), graph().outputs.begin(), graph().outputs.end());
    if (file().empty()) {
      for (const auto& [name, type] : graph().types) all.push_back({name, type});
      return all;
    }
    onnx::ModelProto proto;
    if (!proto.ParseFromString(without_weights(map_file(file()).view()))) return all;
    for (const auto& value : proto.graph().value_info()) {
      if (!graph().types.contains(value.name())) continue;
      all.push_back({value.name(), import_type(value.type())});
    }
    return all;
  }

 private:
  bool external_;
};

}  // namespace

SubjectPtr onnx_subject(Model model, std::filesystem::path file, bool external) {
  return std::make_shared<OnnxSubject>(std::move(model), std::move(file), external);
}

bool has_external_data(const Subject& subject) {
  const auto* onnx = dynamic_cast<const OnnxSubject*>(&subject);
  return onnx != nullptr && onnx->external();
}

}  // namespace ulpine
