#include "tools/scan/documents.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"

namespace ulpine::scan {
namespace {

// An ordered object copies its values as it grows, and deep ones would overflow the stack.
using Parsed = nlohmann::json;

constexpr int kFormat = 1;

Location read_location(const Parsed& json) {
  return {json.at("file"), json.at("line"), json.value("column", 0), json.at("function"),
          json.value("source", "")};
}

Site read_site(const Parsed& json) {
  return {.at = read_location(json), .from = json.at("from"), .to = json.at("to")};
}

template <typename Read>
auto reading(std::string_view text, const Read& read) {
  try {
    return read(Parsed::parse(text));
  } catch (const Parsed::exception& error) {
    const std::string_view why = error.what();
    refuse("it is not the JSON of a scan: {}", why.substr(why.find("] ") + 2, 200));
  }
}

}  // namespace

Baseline parse_baseline(std::string_view text) {
  return reading(text, [](const Parsed& json) {
    if (json.at("format") != kFormat) refuse("it is of another format than {}", kFormat);
    if (!json.at("sites").is_array()) refuse("its \"sites\" are not a list");
    Baseline baseline{json.value("root", "")};
    for (const Parsed& entry : json.at("sites")) {
      const std::string name = entry.at("hazard");
      const auto* hazard = std::ranges::find(kHazards, name, &HazardText::name);
      if (hazard == kHazards.end()) refuse("there is no hazard \"{}\"", name);
      baseline.sites.emplace_back(read_site(entry)).hazard = Hazard(hazard - kHazards.begin());
    }
    return baseline;
  });
}

bool parse_analysis(std::string_view text, UnitResult& result) {
  return reading(text, [&](const Parsed& json) {
    for (const Parsed& entry : json.at("sites")) {
      Site& site = result.sites.emplace_back(read_site(entry));
      entry.at("hazard").get_to(site.hazard);
      entry.at("hazards").get_to(site.hazards);
      entry.at("through").get_to(site.through);
      entry.at("reason").get_to(site.reason);
      if (entry.contains("witness")) site.witness = read_location(entry["witness"]);
    }
    for (const Parsed& entry : json.at("kernels")) {
      result.kernels.push_back({read_location(entry), entry.at("calls")});
    }
    for (const Parsed& entry : json.at("remarks")) {
      result.remarks.push_back({read_location(entry), entry.at("pass"), entry.at("message")});
    }
    return json.at("has_lines").get<bool>();
  });
}

}  // namespace ulpine::scan
