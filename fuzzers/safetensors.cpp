#include "bundles.h"

void ulpine::fuzz(std::string_view bytes) {
  require_sound(read_safetensors(file_of(bytes)), bytes);
}
