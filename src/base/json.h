#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>

// Include this in place of the library's header, which reads 2.5, -1 or 1e40 as any integer type.
template <std::integral Integer>
  requires(!std::same_as<Integer, bool>)
struct nlohmann::adl_serializer<Integer> {
  template <class Json>
  static void to_json(Json& json, Integer value) {
    nlohmann::to_json(json, value);
  }

  template <class Json>
  static void from_json(const Json& json, Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    // A long double holds every 64-bit integer.
    const long double number = json.is_number() ? json.template get<long double>() : NAN;
    if (number != std::trunc(number) || number < Limits::min() || number > Limits::max()) {
      throw Json::type_error::create(302, "type must be a whole number that is in range", &json);
    }
    value = static_cast<Integer>(number);
  }
};

namespace ulpine {

// Of a string in which a backslash escapes. At or past the text's end if it is not closed.
size_t closing_quote(std::string_view text, size_t opening);

// Refuses JSON that nests more deeply. The parser's own callback could tell too, but then it takes
// time that is quadratic in the number of objects.
void require_json_depth(std::string_view text, int deepest);

}  // namespace ulpine
