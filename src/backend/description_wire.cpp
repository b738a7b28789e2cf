#include "backend/description_wire.h"

#include <fmt/format.h>

#include "base/json.h"
#include "process/wire.h"

namespace ulpine {

using nlohmann::json;

Description read_description(const json& reply) {
  if (const int version = reply.at("protocol"); version != kProtocolVersion) {
    protocol_broken(fmt::format("it speaks version {}, not {}", version, kProtocolVersion));
  }
  const auto read_if_given = [](const json& object, const char* key, auto& field) {
    if (object.contains(key)) object[key].get_to(field);
  };
  Description description{.product = reply.at("product"), .version = reply.at("version")};
  read_if_given(reply, "capabilities", description.capabilities);
  read_if_given(reply, "unoptimised", description.unoptimised);
  const json reads = reply.value("reads", json::object());
  read_if_given(reads, "opset", description.reads.opset);
  read_if_given(reads, "operators", description.reads.operators);
  read_if_given(reads, "dtypes", description.reads.dtypes);
  if (!reply.contains("options")) return description;
  for (const json& entry : reply["options"]) {
    OptionInfo& option = description.options.emplace_back(OptionInfo{.key = entry.at("key")});
    read_if_given(entry, "help", option.help);
    read_if_given(entry, "default", option.default_value);
    read_if_given(entry, "choices", option.choices);
    read_if_given(entry, "list", option.list);
    read_if_given(entry, "passes", option.passes);
    read_if_given(entry, "prerequisites", option.prerequisites);
  }
  return description;
}

nlohmann::ordered_json option_json(const OptionInfo& option) {
  return {{"key", option.key},
          {"help", option.help},
          {"default", option.default_value},
          {"choices", option.choices},
          {"list", option.list},
          {"passes", option.passes},
          {"prerequisites", option.prerequisites}};
}

json description_reply(const Description& description) {
  json options = json::array();
  for (const OptionInfo& option : description.options) options.emplace_back(option_json(option));
  return {{"protocol", kProtocolVersion},   {"product", description.product},
          {"version", description.version}, {"capabilities", description.capabilities},
          {"options", std::move(options)},  {"unoptimised", description.unoptimised}};
}

}  // namespace ulpine
