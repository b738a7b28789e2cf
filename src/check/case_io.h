#pragma once

#include <filesystem>

#include "check/case.h"

namespace ulpine {

// Writes a model folder with every input, and ulpine.json, into an empty or new folder.
void save_case(const Case& subject, const std::filesystem::path& folder);

bool is_saved_case(const std::filesystem::path& folder);

// `inputs` win over those that are stored. Throws InputError naming the file.
Case load_case(const std::filesystem::path& folder, const InputOptions& inputs = {});

// A model file or folder, with a sample for each set of inputs, no backend and the default way to
// judge.
Case load_plain_case(const std::filesystem::path& source, const InputOptions& inputs = {});

// Takes the outputs that the folder stores as the truth.
void expect_stored_outputs(Case& subject, const std::filesystem::path& folder);

// Where one of `count` sets of values goes: the folder itself, or its test_data_set_N.
std::filesystem::path data_set_path(const std::filesystem::path& folder, size_t index,
                                    size_t count);

}  // namespace ulpine
