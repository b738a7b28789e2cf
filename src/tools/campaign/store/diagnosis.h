#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ulpine {

// From what matters most to a maintainer, to what matters least.
enum class BugClass : uint8_t { silent, loud, corner, known_cause, missing_feature };

inline constexpr auto kBugClassNames =
    std::to_array<std::string_view>({"silent", "loud", "corner", "known-cause", "missing-feature"});

inline std::string_view name_of(BugClass kind) {
  return kBugClassNames.at(static_cast<size_t>(kind));
}

// What a finding is taken to be.
struct Diagnosis {
  std::string bug;  // findings that seem to have one cause share it, in any campaign
  BugClass kind = BugClass::loud;
  std::string title;
};

}  // namespace ulpine
