#include "bundles.h"

void ulpine::fuzz(std::string_view bytes) {
  for (const Bundle& bundle : read_polygraphy(file_of(bytes))) require_sound(bundle, bytes);
}
