#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/common/model_request.h"
#include "cli/verb.h"

namespace ulpine {

// The same options, which also note their words in `repeated`.
std::vector<Option> worth_repeating(std::vector<Option> options,
                                    std::vector<std::string>& repeated);

// These write to `flags`, which must outlive them.
std::vector<Option> model_options(ModelRequest& flags, std::string_view default_backend);
std::vector<Option> limit_options(Limits& limits);
// Adds MT-DLComp's names for the seed's option, --input, --seed, --method and --count.
std::vector<Option> with_aliases(std::vector<Option> options, const char* seed_option);
// Adds its --compiler-name and --compiler-path.
Verb with_compiler_aliases(Verb verb, ModelRequest& flags);
Option json_option(bool& json);
// Sets `file`, once it is clear that a page may be written there.
Option html_option(std::filesystem::path& file);
Option trust_option(bool& trust);
Option backend_option(std::vector<BackendSpec>& backends, std::string help);

// For a further verb that is given only one of the backends.
std::vector<std::string> words_to_repeat(const ModelRequest& flags, std::vector<std::string> words);

}  // namespace ulpine
