#include "frontends/onnx/proto/wire.h"
#include "target.h"

void ulpine::fuzz(std::string_view bytes) {
  require(find_field(bytes, 7).size() <= bytes.size(), "a field lies within its message");
  const std::vector<std::string_view> operators = operators_in(bytes);
  try {
    const std::string light = without_weights(bytes);
    require(operators_in(light) == operators, "only weights are left out");
  } catch (const Unsupported&) {
    return;
  }
}
