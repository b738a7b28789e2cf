#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "frontends/program/generator.h"
#include "tools/campaign/signature.h"

// What a campaign does in its own way when a test is a program of PyTorch or JAX.
namespace ulpine {

// Null unless programs are generated for that backend.
const Language* language_for_tests(const BackendSpec& backend);

// Why the plan can have no programs for that backend; empty if it can.
std::string obstacle_to_programs(const CampaignPlan& plan, const BackendSpec& backend);

// As vary_configuration(), but mostly with one of a compiler's cheap stages, if it has any.
BackendSpec vary_for_program(BackendSpec spec, const Description& description, Random& random);

// The dearer a compilation is, the more it holds.
ProgramSize size_for(const BackendSpec& backend, const GenerateOptions& options);

// Those of a tracer that works beside the runtime's workers.
Limits tracer_limits(const Runtime& runtime);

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
