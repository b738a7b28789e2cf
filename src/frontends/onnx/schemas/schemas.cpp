#include <dlfcn.h>
#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <mutex>

#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/attention_schema.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "ir/limits.h"

namespace ulpine {
namespace {

// ONNX's registry builds all 600 schemas on first use, which takes longer than reading a model.
// The library also exports the function that builds each one, GetOpSchema<Relu_Onnx_ver14>.
std::unique_ptr<onnx::OpSchema> build_alone(const std::string& op, int64_t version) {
  for (; version > 0; --version) {
    const std::string tag = fmt::format("{}_Onnx_ver{}", op, version);
    const std::string symbol =
        fmt::format("_ZN4onnx11GetOpSchemaINS_{}{}EEENS_8OpSchemaEv", tag.size(), tag);
    if (void* builder = dlsym(RTLD_DEFAULT, symbol.c_str())) {
      auto schema =
          std::make_unique<onnx::OpSchema>(reinterpret_cast<onnx::OpSchema (*)()>(builder)());
      schema->Finalize();
      return schema;
    }
  }
  return nullptr;
}

}  // namespace

const onnx::OpSchema* find_schema(const std::string& op, const std::string& domain,
                                  int64_t version) {
  if (domain == kOwnDomain) return find_own_schema(op);
  if (!domain.empty() && !domain.starts_with("ai.onnx.")) return nullptr;
  version = std::clamp<int64_t>(version, 0, kNewestOpset);
  if (domain.empty() && op == "Attention") return find_attention_schema(version);
  if (domain.empty()) {
    static std::mutex mutex;
    static auto& built =
        *new std::map<std::pair<std::string, int64_t>, std::unique_ptr<onnx::OpSchema>>;
    const std::scoped_lock lock(mutex);
    const auto [entry, is_new] = built.try_emplace({op, version});
    if (is_new) entry->second = build_alone(op, version);
    if (entry->second) return entry->second.get();
  }
  return onnx::OpSchemaRegistry::Schema(op, static_cast<int>(version), domain);
}

}  // namespace ulpine
