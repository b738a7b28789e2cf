#include "target.h"
#include "tools/bench/compiled_module.h"

void ulpine::fuzz(std::string_view bytes) {
  const std::optional<Graph> graph = declared_signature(bytes, "");
  if (!graph) return;
  for (const ValueInfo& input : graph->inputs) {
    require(input.type.dtype != DType::undefined && input.type.shape, "an input has a type");
  }
}
