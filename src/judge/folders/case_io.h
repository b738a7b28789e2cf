#pragma once

#include <filesystem>
#include <functional>

#include "backend/stored_spec.h"
#include "judge/case.h"

namespace ulpine {

// The variable by which a program that ulpine starts knows the case that ulpine saved for it.
// That has only specs that the user has allowed already.
inline constexpr const char* kTrustedCaseVariable = "ULPINE_TRUSTED_CASE";

// Writes a model folder with every input, and ulpine.json, into an empty or new folder.
// What it writes is anonymous().
// Given the folders of its `siblings`, a large mutant keeps its seed's weights in a file apart,
// which is a hard link to theirs if they have the same. Each folder can still be moved or removed
// alone.
void save_case(const Case& test_case, const std::filesystem::path& folder,
               const std::vector<std::filesystem::path>* siblings = nullptr);

bool is_saved_case(const std::filesystem::path& folder);

// `inputs` win over those that are stored. `choose_specs` replaces or drops the specs that will not
// run, and `trust` must allow all that are left. Throws InputError naming the file.
Case load_case(const std::filesystem::path& folder, const InputOptions& inputs = {},
               const Trust& trust = {}, const std::function<void(Case&)>& choose_specs = {});

// A model file or folder, with a sample for each set of inputs, no backend and the default way to
// judge.
Case load_plain_case(const std::filesystem::path& source, const InputOptions& inputs = {});

// Takes the outputs that the folder stores as the truth.
void expect_stored_outputs(Case& test_case, const std::filesystem::path& folder);

// Where one of `count` sets of values goes: the folder itself, or its test_data_set_N.
std::filesystem::path data_set_path(const std::filesystem::path& folder, size_t index,
                                    size_t count);
// Where a data set keeps the inputs of one of Sample::earlier.
std::filesystem::path earlier_path(const std::filesystem::path& data_set, size_t run);

}  // namespace ulpine
