#include "base/text_encoding.h"

#include <locale>

#include "base/error.h"

namespace ulpine {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kLittleEndianMark = "\xff\xfe";
constexpr std::string_view kBigEndianMark = "\xfe\xff";

// Between UTF-8 and UTF-16 or UTF-32. Unlike iconv, it needs nothing installed on the machine.
template <typename Unit>
const auto& utf8_converter() {
  return std::use_facet<std::codecvt<Unit, char, std::mbstate_t>>(std::locale::classic());
}

[[noreturn]] void refuse_encoding(const char* cause) {
  throw InputError(cause, "save it as UTF-8");
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  constexpr size_t kMostBytesPerUnit = 3;
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<uint8_t>(bytes[2 * i + (big_endian ? 0 : 1)]) << 8 |
               static_cast<uint8_t>(bytes[2 * i + (big_endian ? 1 : 0)]);
  }
  std::string text(kMostBytesPerUnit * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* const end = units.data() + units.size();
  const char16_t* read = nullptr;
  char* written = nullptr;
  utf8_converter<char16_t>().out(state, units.data(), end, read, text.data(),
                                 text.data() + text.size(), written);
  if (read != end) refuse_encoding("it begins as UTF-16, but is damaged");
  text.resize(written - text.data());
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with(kLittleEndianMark)) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with(kBigEndianMark)) return from_utf16(bytes.substr(2), true);
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    refuse_encoding("it is not text, or it is UTF-16 without a byte-order mark");
  }
  return std::string(bytes.substr(bytes.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0));
}

}  // namespace

bool has_byte_order_mark(std::string_view bytes) {
  return bytes.starts_with(kUtf8Mark) || bytes.starts_with(kLittleEndianMark) ||
         bytes.starts_with(kBigEndianMark);
}

std::optional<char32_t> take_character(std::string_view& text) {
  std::mbstate_t state{};
  char32_t code = 0;
  const char* read = nullptr;
  char32_t* written = nullptr;
  utf8_converter<char32_t>().in(state, text.data(), text.data() + text.size(), read, &code,
                                &code + 1, written);
  const bool valid = written != &code;
  text.remove_prefix(valid ? read - text.data() : 1);
  return valid ? std::optional(code) : std::nullopt;
}

std::string decode_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

}  // namespace ulpine
