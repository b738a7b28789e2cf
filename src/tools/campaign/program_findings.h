#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "tools/campaign/signature.h"

// Reducing and loading a finding that is a program.
namespace ulpine {

// Reduces it at the first stage that fails. `on_better` and `before_run` may throw to end the work.
void reduce_program_test(const Attempt& failed, const KnownSignatures& known, Runtime& runtime,
                         const std::function<void()>& before_run,
                         const decltype(Examiner::is_old)& is_old, const TakeReduction& on_better);

// The file in a finding's folder, if that is of a program.
std::optional<std::filesystem::path> program_in(const std::filesystem::path& folder);

// This runs the file.
Case load_program_finding(const std::filesystem::path& file, const BackendSpec& backend,
                          const CampaignPlan& plan, const Runtime& runtime);

}  // namespace ulpine
