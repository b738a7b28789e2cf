#include "frontends/onnx/proto/text_forms.h"
#include "target.h"

void ulpine::fuzz(std::string_view bytes) {
  try {
    serialise_text(std::string(bytes));
  } catch (const Unsupported&) {
    return;
  }
}
