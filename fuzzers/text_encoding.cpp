#include "base/text_encoding.h"

#include "target.h"

void ulpine::fuzz(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  require(text.find('\r') == std::string::npos, "lines end in one way");
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  for (std::string_view rest = text; !rest.empty();)
    require(take_character(rest).has_value() || !is_utf16, "UTF-16 becomes sound UTF-8");
}
