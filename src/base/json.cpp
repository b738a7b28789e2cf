#include "base/json.h"

#include "base/error.h"

namespace ulpine {

size_t closing_quote(std::string_view text, size_t opening) {
  size_t i = opening + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
  return i;
}

void require_json_depth(std::string_view text, int deepest) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      i = closing_quote(text, i);
    } else if (text[i] == '[' || text[i] == '{') {
      if (++depth > deepest) refuse("it is nested more than {} deep", deepest);
    } else if (text[i] == ']' || text[i] == '}') {
      --depth;
    }
  }
}

}  // namespace ulpine
