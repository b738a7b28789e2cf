#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ulpine::scan {

struct Format {
  std::string_view name;
  int precision;  // significant bits, with the implied one
  int exponent;   // bits
};

// f8 and f6 stand for a variant that is only chosen when the program runs.
inline constexpr std::array<Format, 17> kFormats = {{
    {"f128", 113, 15},
    {"f80", 64, 15},
    {"f64", 53, 11},
    {"f32", 24, 8},
    {"tf32", 11, 8},
    {"f16", 11, 5},
    {"bf16", 8, 8},
    {"f8", 4, 4},
    {"f8e4m3", 4, 4},
    {"f8e5m2", 3, 5},
    {"f8e5m3", 4, 5},
    {"f8e8m0", 1, 8},
    {"f6", 3, 2},
    {"f6e2m3", 4, 2},
    {"f6e3m2", 3, 3},
    {"f4e2m1", 2, 2},
    {"int", 64, 8},
}};

// Null if there is none.
constexpr const Format* format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == kFormats.end() ? nullptr : found;
}

// f8e4m3 is one of f8; f80 is not.
constexpr bool is_variant(const Format& variant, const Format& of) {
  return variant.name.starts_with(of.name) && variant.name.substr(of.name.size()).starts_with('e');
}

constexpr bool fits(const Format& values, const Format& in) {
  return values.precision <= in.precision && values.exponent <= in.exponent;
}

// Has less precision than float32.
constexpr bool is_narrow(const Format& format) { return format.precision < 24; }

}  // namespace ulpine::scan
