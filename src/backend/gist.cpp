#include "backend/gist.h"

#include "base/text.h"

namespace ulpine {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Leaves `text` as it is if nothing would be left.
void skip_to(std::string_view& text, size_t at) {
  if (at < text.size() && !trim(text.substr(at)).empty()) text = trim(text.substr(at));
}

void skip_past(std::string_view& text, std::string_view mark) {
  if (const size_t at = text.rfind(mark); at != kNone) skip_to(text, at + mark.size());
}

// The place after the bracket that closes the one at `open`.
size_t past_brackets(std::string_view text, size_t open, char closer) {
  int depth = 0;
  for (size_t at = open; at < text.size(); ++at) {
    depth += text[at] == text[open] ? 1 : text[at] == closer ? -1 : 0;
    if (depth == 0) return at + 1;
  }
  return kNone;
}

// "dir/file.cc:78 void ns::f(int) const [with T = float] The point."
void skip_source_place(std::string_view& text) {
  for (const std::string_view extension : {".cc:", ".cpp:", ".h:", ".mlir:"}) {
    const size_t at = text.rfind(extension);
    if (at == kNone) continue;
    skip_to(text, text.find_first_not_of("0123456789:", at + extension.size()));
    const size_t open = text.find('(');
    if (open == kNone || text.substr(0, open).find("::") == kNone) continue;
    skip_to(text, past_brackets(text, open, ')'));
    if (text.starts_with("const ")) skip_to(text, text.find(' '));
    if (text.starts_with("[with ")) skip_to(text, past_brackets(text, 0, ']'));
  }
}

}  // namespace

std::string point_of(std::string_view message, size_t length) {
  std::string_view text = trim(message);
  if (text.size() > length) {
    for (const std::string_view preamble : {"Status Message:", "invalid model.", "Type Error:"})
      skip_past(text, preamble);
    skip_source_place(text);
    skip_past(text, " was false.");
  }
  text = trim(text.substr(0, text.find('\n')));
  if (text.size() <= length) return std::string(text);
  size_t end = text.rfind(' ', length - 3);
  if (end == kNone || end < length / 2) end = length - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // inside a character
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace ulpine
