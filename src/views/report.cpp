#include "views/report.h"

#include <algorithm>
#include <tuple>

namespace ulpine {

namespace {

template <typename Wanted>
std::vector<std::string> choices_where(const Description& description, Wanted wanted) {
  std::vector<std::string> choices;
  for (const OptionInfo& option : description.options) {
    if (!wanted(option)) continue;
    for (const std::string& choice : option.choices) {
      if (std::ranges::find(choices, choice) == choices.end()) choices.push_back(choice);
    }
    if (option.choices.empty() && !option.default_value.empty()) {
      choices.push_back(option.default_value);
    }
  }
  return choices;
}

}  // namespace

std::vector<std::string> passes_of(const Description& description) {
  return choices_where(description, [](const OptionInfo& option) { return option.passes; });
}

std::vector<std::string> targets_of(const Description& description) {
  return choices_where(description, [](const OptionInfo& option) {
    return option.key == "target" || option.key == "device" || option.key == "provider";
  });
}

std::vector<std::string> choices_of(const Description& description, std::string_view key) {
  return choices_where(description, [&](const OptionInfo& option) { return option.key == key; });
}

const BackendTrial& Group::worst() const {
  return *std::ranges::max_element(trials, {}, gravity_of);
}

std::vector<Group> groups_of(const Report& report) {
  std::vector<Group> groups;
  for (const ModelReport& model : report.models) {
    for (auto first = model.trials.begin(); first != model.trials.end();) {
      const auto last = std::find_if(first, model.trials.end(), [&](const BackendTrial& trial) {
        return trial.backend != first->backend;
      });
      groups.push_back({&model, {first, last}});
      first = last;
    }
  }
  return groups;
}

}  // namespace ulpine
