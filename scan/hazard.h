#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace ulpine::scan {

// What becomes of a narrow value, gravest first.
enum class Hazard {
  accumulation,
  overflow,
  underflow,
  integer,
  truncation,
  round_trip,
  sensitive,
  arithmetic,
  store,
  widening,
  harmless,
};

struct HazardText {
  std::string_view name;
  std::string_view meaning;
};

constexpr std::array<HazardText, 11> kHazards = {{
    {"accumulation", "narrowed inside an accumulation"},
    {"overflow", "may pass the largest number"},
    {"underflow", "becomes 0"},
    {"integer", "an integer is rounded before it is used"},
    {"truncation", "always rounded the same way, so errors add up"},
    {"round_trip", "narrowed and widened again"},
    {"sensitive", "narrowed before exp, log, sin, cos, division or subtraction"},
    {"arithmetic", "narrowed before further work"},
    {"store", "narrowed to be stored or returned"},
    {"widening", "widened, which loses nothing here"},
    {"harmless", "cannot matter"},
}};

constexpr const HazardText& text_of(Hazard hazard) { return kHazards[static_cast<size_t>(hazard)]; }

// A warning, rather than a remark.
constexpr bool is_grave(Hazard hazard) { return hazard <= Hazard::sensitive; }

}  // namespace ulpine::scan
