#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "judge/case.h"
#include "judge/runtime.h"

namespace ulpine {

inline constexpr std::string_view kDefaultBackend = "ort";

// What every verb that runs models takes.
struct CommonFlags {
  std::vector<std::string> models;
  std::vector<BackendSpec> backends;
  InputOptions inputs;
  int64_t samples = 0;  // 0 for one of each set of inputs that is given
  std::optional<uint64_t> seed;
  Limits limits;
  bool json = false;
  bool trust = false;
  std::vector<std::string> repeated;  // the words that a further verb needs, to see the same case
};

// The same options, which also note their words in `flags.repeated`.
std::vector<Option> worth_repeating(std::vector<Option> options, CommonFlags& flags);

// These write to `flags`, which must outlive them.
std::vector<Option> model_options(CommonFlags& flags, std::string_view default_backend);
std::vector<Option> limit_options(Limits& limits);
// Adds MT-DLComp's names for the seed's option, --input, --seed, --method and --count.
std::vector<Option> with_aliases(std::vector<Option> options, const char* seed_option);
Option json_option(bool& json);
Option trust_option(bool& trust);
Option backend_option(std::vector<BackendSpec>& backends, std::string help);

// Which of a saved case's specs the verb would run. The others are dropped, and need no trust.
struct SpecsToRun {
  bool stored_backends = true;  // unless -b is given
  bool stored_against = true;   // unless there is this one
  std::optional<BackendSpec> against;
};
inline const SpecsToRun kNoStoredSpecs = {.stored_backends = false, .stored_against = false};

// A saved case or a plain model, with the inputs, samples, seed and backends that the flags name.
Case load_with_flags(const std::string& source, const CommonFlags& flags,
                     const SpecsToRun& specs = {});

// For a further verb that is given only one of the backends.
std::vector<std::string> words_to_repeat(const CommonFlags& flags);

}  // namespace ulpine
