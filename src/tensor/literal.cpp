#include "tensor/literal.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "tensor/float_format.h"
#include "tensor/unused_bits.h"

namespace ulpine {
namespace {

template <typename T>
std::optional<T> parse_number(std::string_view word) {
  return to_number<T>(word.substr(word.starts_with('+') ? 1 : 0));
}

// By one of C's functions, such as strtod.
template <typename Number, typename Read, typename... Base>
bool read_whole(std::string_view word, Number& number, Read read, Base... base) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  number = read(text.c_str(), &end, base...);
  return errno == 0 && end == text.c_str() + text.size();
}

struct Header {
  Shape shape;
  DType dtype;
  bool is_signless;  // as IREE's "i8", which takes the values of both si8 and ui8
};

// Without a shape before it, a word such as "half" or "data.f32" is a path or an input's name.
bool can_name_scalar(const std::string& word, DType dtype) {
  const std::string_view brief = info(dtype).short_name;
  return word == name_of(dtype) || word == brief || 'u' + word == brief ||
         word == fmt::format("s{}", brief);
}

std::optional<Header> parse_header(std::string_view literal, DType wanted) {
  const std::string text = lowercase(trim(literal.substr(0, literal.find('='))));
  const size_t type_at = text.rfind('x') + 1;
  const std::string name = text.substr(type_at);
  const auto dtype = dtype_from_name('u' + name == info(wanted).short_name ? 'u' + name : name);
  const auto shape = type_at == 0 ? Shape{} : parse_shape(text.substr(0, type_at - 1));
  if (!dtype || !shape) return {};
  if (type_at == 0 && !can_name_scalar(name, *dtype)) return {};
  return Header{*shape, *dtype, name.starts_with('i') && !name.starts_with("int")};
}

double parse_float(std::string_view word, DType dtype) {
  auto value = parse_number<double>(word);
  if (double hex = 0; !value && mentions(word, {"0x"}) && read_whole(word, hex, std::strtod))
    value = hex;
  if (!value ||
      (std::isfinite(*value) &&
       std::abs(round_to_precision(*value, float_format(dtype))) > float_format(dtype).largest)) {
    refuse("\"{}\" is not a {} value", word, name_of(dtype));
  }
  return *value;
}

// In C's notation, as IREE reads it: 0x10 and 020 are 16.
int64_t parse_integer(std::string_view word, const Header& header) {
  const DType dtype = header.dtype;
  if (dtype == DType::boolean && lowercase(word) == "true") return 1;
  if (dtype == DType::boolean && lowercase(word) == "false") return 0;
  const bool has_both = header.is_signless && dtype != DType::boolean;
  const uint64_t all_bits = ~uint64_t{0} >> (64 - info(dtype).bits);
  if (word.starts_with('-')) {
    const int64_t lowest = has_both ? ~static_cast<int64_t>(all_bits / 2) : lowest_integer(dtype);
    if (long long value = 0; read_whole(word, value, std::strtoll, 0) && value >= lowest)
      return value;
  } else if (unsigned long long value = 0;
             read_whole(word, value, std::strtoull, 0) &&
             value <= (has_both && size_of(dtype) < 8 ? all_bits : highest_integer(dtype))) {
    return static_cast<int64_t>(value);
  }
  const bool is_octal = word.size() > 1 && word[0] == '0' && to_number<uint64_t>(word);
  throw InputError(fmt::format("\"{}\" is not a {} value", word, name_of(dtype)),
                   is_octal ? "a leading 0 makes it octal, as in IREE" : "");
}

Tensor parse_words(std::span<const std::string> words, const Header& header) {
  const DType dtype = header.dtype;
  if (is_float(dtype)) {
    std::vector<double> values;
    for (const std::string_view word : words) values.push_back(parse_float(word, dtype));
    return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
  }
  std::vector<int64_t> values;
  for (const std::string_view word : words) values.push_back(parse_integer(word, header));
  return Tensor::from_integers(dtype, {std::ssize(values)}, values);
}

Tensor read_raw(const Header& header, const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  const size_t needed = element_count(header.shape) * size_of(header.dtype);
  if (file.size != needed)
    refuse("it needs {} bytes, but {} has {}", needed, path.string(), file.size);
  Tensor tensor(header.dtype, header.shape);
  file.move_out(file.view(), tensor.bytes());
  clear_unused_bits(tensor);
  return tensor;
}

Tensor parse_values(const Header& header, std::string_view text) {
  if (text.starts_with('@')) return read_raw(header, text.substr(1));
  const std::vector<std::string> words = split_list(text, " \t\r\n,[]");
  if (words.empty()) return Tensor::zeros(header.dtype, header.shape);
  const Tensor values = parse_words(words, header);
  const int64_t count = element_count(header.shape);
  if (values.size() == count) return values.reshaped(header.shape);
  if (values.size() != 1) refuse("it needs 1 or {} values, not {}", count, values.size());
  Tensor tensor(header.dtype, header.shape);
  for (size_t at = 0; at < tensor.byte_size(); at += values.byte_size()) {
    std::memcpy(tensor.bytes() + at, values.bytes(), values.byte_size());
  }
  return tensor;
}

}  // namespace

std::optional<Shape> parse_shape(std::string_view text) {
  if (trim(text).empty()) return {};
  Shape shape;
  for (const std::string_view word : split_list(text, "xX, []()")) {
    const auto size = parse_number<int64_t>(word);
    if (!size || *size < 0) return {};
    shape.push_back(*size);
  }
  return shape;
}

bool is_literal(std::string_view text) { return parse_header(text, DType::undefined).has_value(); }

Tensor parse_literal(std::string_view text, DType wanted) {
  const std::string_view start = text.substr(0, text.find('='));
  const std::optional<Header> header = parse_header(text, wanted);
  if (!header) refuse("\"{}\" is not a shape and type such as 2x2xf32", start);
  return naming(fmt::format("literal {}", start), [&] {
    return parse_values(*header, trim(text.substr(std::min(start.size() + 1, text.size()))));
  });
}

}  // namespace ulpine
