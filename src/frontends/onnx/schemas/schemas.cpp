#include <onnx/defs/operator_sets.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <mutex>
#include <ranges>

#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/attention_schema.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "ir/limits.h"

namespace ulpine {
namespace {

struct SchemaBuilder {
  std::string_view op;
  int since;
  onnx::OpSchema (*build)();
};

// ONNX's registry builds all 600 schemas on first use, which takes longer than reading a model.
// These are the functions that it calls for the default domain, from the oldest opset on.
#define ULPINE_SCHEMA(domain, since, op) \
  {#op, since, onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, since, op)>},
constexpr SchemaBuilder kSchemaBuilders[] = {
#include "onnx_schemas.inc"
};
#undef ULPINE_SCHEMA

std::unique_ptr<onnx::OpSchema> build_alone(std::string_view op, int64_t version) {
  for (const SchemaBuilder& builder : std::views::reverse(kSchemaBuilders)) {
    if (builder.since > version || builder.op != op) continue;
    auto schema = std::make_unique<onnx::OpSchema>(builder.build());
    schema->Finalize();
    return schema;
  }
  return nullptr;
}

}  // namespace

const onnx::OpSchema* find_schema(const std::string& op, const std::string& domain,
                                  int64_t version) {
  if (domain == kOwnDomain) return find_own_schema(op);
  if (!domain.empty() && !domain.starts_with("ai.onnx.")) return nullptr;
  version = std::clamp<int64_t>(version, 0, kNewestOpset);
  if (!domain.empty()) return onnx::OpSchemaRegistry::Schema(op, static_cast<int>(version), domain);
  if (op == "Attention") return find_attention_schema(version);
  static std::mutex mutex;
  static auto& built =
      *new std::map<std::pair<std::string, int64_t>, std::unique_ptr<onnx::OpSchema>>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = built.try_emplace({op, version});
  if (is_new) entry->second = build_alone(op, version);
  return entry->second.get();
}

}  // namespace ulpine
