#include "artifacts/repro/templates.h"

#include <initializer_list>
#include <utility>

namespace ulpine::repro {

std::string_view template_text(std::string_view name) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> files = {
#include "templates.inc"
  };
  for (const auto& [file, text] : files) {
    if (file == name) return text;
  }
  return {};
}

}  // namespace ulpine::repro
