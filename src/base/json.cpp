#include "base/json.h"

#include "base/error.h"

namespace ulpine {

void require_json_depth(std::string_view text, int deepest) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (text[i] == '[' || text[i] == '{') {
      if (++depth > deepest) refuse("it is nested more than {} deep", deepest);
    } else if (text[i] == ']' || text[i] == '}') {
      --depth;
    }
  }
}

}  // namespace ulpine
