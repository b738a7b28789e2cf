#pragma once

#include <string>

#include "frontends/program/generator.h"
#include "judge/runtime.h"
#include "tools/campaign/store/plan.h"

// How a campaign makes a test that is a program of PyTorch, JAX or TVM.
namespace ulpine {

// Inductor does, with all of its stages. Its C++ compiler takes seconds to start.
bool compiles_cxx(const BackendSpec& backend);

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

}  // namespace ulpine
